#!/usr/bin/env bash
# Gives the shop a history in a temporary repository, and runs kcojit on a branch that brings its bug back.
set -euo pipefail
shop=$(cd "$(dirname "$0")" && pwd)
repository=$(mktemp -d)
trap 'rm -rf "$repository"' EXIT

commit() {
  git add --all
  git -c user.name=shop -c user.email=shop@example.com -c commit.gpgSign=false -c core.hooksPath=/dev/null \
    commit --quiet --message "$1"
}

show() {
  printf '\n== %s\n$ %s\n' "$1" "${*:2}"
  "${@:2}"
}

cp -R "$shop/shop" "$shop/tests" "$shop/pytest.ini" "$repository"
cd "$repository"
git init --quiet --initial-branch main
echo __pycache__/ > .gitignore
sed 's|quantity < 1|quantity <= 0|' "$shop/shop/cart.py" > shop/cart.py
commit "Add the shop"
sed 's|excess // 1_000|(excess + 999) // 1_000|' "$shop/shop/shipping.py" > shop/shipping.py
commit "Fix the surcharge for a started kilogram"

git switch --quiet --create receipts
cp "$shop/shop/cart.py" "$shop/shop/shipping.py" shop
commit "Simplify the arithmetic"
cat > shop/receipt.py <<'END'
from shop.cart import Cart
from shop.checkout import total


def receipt(cart: Cart, coupon: str | None = None) -> str:
    lines = []
    for product, quantity in cart.items.items():
        lines.append(f"{quantity} {product.name}: {money(product.price * quantity)}")
    lines.append(f"Total: {money(total(cart, coupon))}")
    return "\n".join(lines)


def money(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"
END
commit "Print receipts"

show "The risk of a branch of examples/shop, and its findings" kcojit review
# The tests fail, and explain exits as they did.
show "Why its tests fail" kcojit explain -- pytest --quiet --tb=no || test $? -eq 1
