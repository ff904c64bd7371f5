#!/bin/bash
# cache.sh restore|save KEY PATH: stands in for actions/cache, and runs tar with the same options.
# The entries are files in the folder $FAKE_CACHE. If that is missing, the service is down.
set -eu
entry=$FAKE_CACHE/$2
[ -d "$FAKE_CACHE" ]
echo "cache: $1"
if [ "$1" = save ] && [ ! -e "$entry" ]; then
  tar --posix -cf "$entry" -P -C "$GITHUB_WORKSPACE" "$(realpath --relative-to="$GITHUB_WORKSPACE" "$3")"
elif [ "$1" = restore ] && [ -e "$entry" ]; then
  tar -xf "$entry" -P -C "$GITHUB_WORKSPACE"
  echo cache-hit=true >>"$GITHUB_OUTPUT"
fi
