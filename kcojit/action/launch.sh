# shellcheck shell=bash
# The steps of action.yml source this file. It replaces the shell with main.py, and passes its arguments on.

unset INPUT_TOKEN # act sets it, and the tests could read it in their parent process.

if [ -z "$KCOJIT_INPUT_PYTHON" ]; then
  echo "::error title=kcojit::found no Python 3.11 to 3.14 with venv. Install one, or set the input 'python'."
  exit 1
fi

# Outside /opt/hostedtoolcache, the Python of setup-python cannot find its library.
if [ -n "$KCOJIT_INPUT_SET_UP" ]; then
  export KCOJIT_INPUT_LIBRARY_PATH=$LD_LIBRARY_PATH
  export LD_LIBRARY_PATH=${KCOJIT_INPUT_SET_UP%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

exec "$KCOJIT_INPUT_PYTHON" -I -X utf8 "${BASH_SOURCE[0]%/*}/main.py" "$@"
