#!/usr/bin/env bash
# Runs `kcojit explain` in a temporary repository, whose last change adds the shop's bug among harmless edits.
set -euo pipefail
shop=$(cd "$(dirname "$0")" && pwd)
repository=$(mktemp -d)
trap 'rm -rf "$repository"' EXIT

cp -R "$shop/shop" "$shop/tests" "$shop/pytest.ini" "$repository"
cd "$repository"
sed 's|excess // 1_000|(excess + 999) // 1_000|' "$shop/shop/shipping.py" > shop/shipping.py
sed 's|quantity < 1|quantity <= 0|' "$shop/shop/cart.py" > shop/cart.py
git init --quiet --initial-branch main
git add -- '*.py' pytest.ini
git -c user.name=shop -c user.email=shop@example.com -c commit.gpgSign=false commit --quiet --no-verify -m "Add the shop"

cp "$shop/shop/shipping.py" "$shop/shop/cart.py" shop
kcojit explain -- pytest --quiet --tb=no || test $? -eq 1
