#!/bin/sh
# The kcojit launcher. 'kcojit status' checks it, and 'kcojit uninstall' restores what was here.
python=@PYTHON@

PATH=$PATH:/usr/bin:/bin # Graphical clients bring a short one.
refs=$(cat; echo .)      # The dot keeps the last line break.
refs=${refs%.}
this_push() { printf %s "$PWD $* $refs" | cksum; }

# The earlier hook, run below, may lead back to a launcher.
[ -n "${KCOJIT_PUSH-}" ] && [ "$KCOJIT_PUSH" = "$(this_push "$@")" ] && exit 0

# From 2.54, git has already run kcojit from its configuration.
is_scored() {
    [ -z "${KCOJIT_FROM_CONFIG-}" ] && git -c help.autocorrect=0 hook list pre-push 2>/dev/null | grep -qx kcojit
}

if [ -n "$refs" ] && ! is_scored; then
    # -E and -P keep the checkout's files off the import path; unlike -I, they allow 'pip install --user'.
    # Scores go to standard error, since programs parse the output of 'git push --porcelain'. Warnings are held
    # back, so that a crash shows as one line.
    { warnings=$(printf %s "$refs" | "$python" -E -P -m kcojit pre-push -- "$@" 2>&1 >&3); } 3>&2 2>/dev/null
    code=$?
    case $code in
        0 | 77) ;;
        126 | 127) warnings="kcojit: push not scored: $python cannot be run. Run 'kcojit install' again." ;;
        *) warnings="kcojit: push not scored: kcojit stopped with code $code. Run 'kcojit status'." ;;
    esac
    [ -z "$warnings" ] || printf '%s\n' "$warnings" >&2
    [ "$code" != 77 ] || exit 1
fi

# This copy serves a hook or a manager that runs everything else itself.
case $0 in */kcojit/pre-push) exit 0 ;; esac

# The earlier hook keeps its name and depth in a twin of this folder, with links to its old neighbours.
hooks=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd)
twin=$hooks.kcojit
if [ -d "$twin" ]; then
    for file in "$hooks"/* "$hooks"/.[!.]*; do
        name=${file##*/}
        if [ -e "$file" ] && [ "$name" != pre-push ] && [ ! -e "$twin/$name" ]; then
            ln -s "../${hooks##*/}/$name" "$twin/$name" 2>/dev/null
        fi
    done
fi

if [ -x "$twin/pre-push" ]; then
    printf %s "$refs" | KCOJIT_PUSH=$(this_push "$@") "$twin/pre-push" "$@"
elif command -v git-lfs >/dev/null &&
    { [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null; }; then
    # Git LFS cannot add its hook where this one stands, and would then silently upload nothing.
    printf %s "$refs" | git lfs pre-push "$@"
fi
