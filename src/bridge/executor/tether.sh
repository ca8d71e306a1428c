# Runs its arguments, the command that reaches another machine, so that the far end gets to clean up.
# A signal to ssh or srun would cut that short. So the command is no descendant of this script and has no mark, and
# the run's clean-up finds only this script, which ignores it and lasts as long as the command does.
# The command is ended when descriptor 3 closes, after as many seconds as the last line on it said.
trap : HUP INT TERM
exec 4>&1 5<&0
watch='
	"$@" <&5 >&4 3<&- 4>&- 5<&- &
	command=$!
	exec 4>&- 5<&-
	{
		grace=0
		while read -r seconds <&3; do grace=$seconds; done
		sleep "$grace"
		kill "$command"
		sleep 2
		kill -KILL 0
	} >/dev/null 2>&1 &
	wait "$command" 2>/dev/null
	echo $?
	kill -KILL 0
'
status=$(set -m; env -u PI_SUBAGENT_MARKS bash -c "$watch" runOn "$@" &)
exit "${status:-1}"
