wanted=$1
shift
"$@"
status=$?
[ "$status" -eq "$wanted" ] || { echo "exit status $status, wanted $wanted" >&2; exit 1; }
