# Runs the `runOn` command, such as ssh or srun, which is given as the arguments, and shields it from the run's process
# sweep. A signal to that command would keep the remote shell from cleaning up. So the command is started outside this
# script's process tree and without the run's mark. The sweep finds only this script, which ignores SIGTERM and lives as
# long as the command does.
# When file descriptor 3 closes, the command is killed after a grace period: the last line read from that descriptor, in
# seconds.
trap : HUP INT TERM
exec 4>&1 5<&0
# The command runs in the foreground, because bash makes a background command ignore SIGINT and SIGQUIT, and every
# process that the command starts would inherit that.
watch='
	trap : TERM
	{
		trap "" TERM
		grace=0
		while read -r seconds <&3; do grace=$seconds; done
		sleep "$grace"
		kill 0
		sleep 2
		kill -KILL 0
	} >/dev/null 2>&1 4>&- 5<&- &
	{ (exec "$@" 2>&6 6>&-) <&5 >&4 3<&- 4>&- 5<&-; } 6>&2 2>/dev/null
	echo $?
	kill -KILL 0
'
status=$(set -m; env -u PI_SUBAGENT_MARKS bash -c "$watch" runOn "$@" &)
exit "${status:-1}"
