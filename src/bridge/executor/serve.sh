# The far end of an executor: one long-lived bash that runs scripts. It is sent on stdin, and the requests follow it.
# It keeps to bash 3.2 and the POSIX utilities, with `head -c` and `mktemp`.
#
# Requests, a line each:            Frames, each as <WORD<kind id, a line feed, a body and >WORD>:
#   run <id> <script for %b>          ready  the folder and the home, with a NUL between
#   try <id> <script for %b>          data   output. After the script's own comes =WORD=<exit code>=
#   put <id> <n>, and n bytes         closed nothing holds the output open any more
#   kill <id>                         did    a try succeeded, with its output. Otherwise comes `closed`
#   ping                              got    the bytes of a put are stored; nothing may be sent before this
#                                     pong

# Frames are written by many processes. The one line in the FIFO on descriptor 4 is the right to write.
say() {
	local LC_ALL=C text
	read -r _ <&4
	printf '<%s<%s %s\n' "$word" "$1" "$2"
	# A body without a NUL fits in a variable, which saves a process.
	if IFS= read -r -d '' text <"${3:-/dev/null}"; then cat "$3"; else printf %s "$text"; fi
	# srun holds output back until a line ends.
	printf '>%s>\n' "$word"
	echo >&4
}

# The script leads a process group, so that a kill reaches all that it starts and nothing that holds the right to write.
run() {
	local stem=$root/job/$1 input=/dev/null
	[ ! -e "$stem.in" ] || input=$stem.in
	{
		set -m
		(
			export PI_SUBAGENT_PLACE=$word TMPDIR=$root/tmp
			eval "$2"
		) <"$input" 2>&1 4>&- 5<&- &
		echo $! >"$root/group/$1"
		[ ! -e "$stem.killed" ] || kill -KILL -- -$!
		wait $!
		printf '=%s=%d=' "$word" $?
	} 2>/dev/null | {
		# One read takes all that the pipe holds, so output comes as it is written, and the exit code in one piece.
		while dd bs=1048576 count=1 of="$stem.out" 2>/dev/null && [ -s "$stem.out" ]; do say data "$1" "$stem.out"; done
		say closed "$1"
		rm -f "$stem".*
	}
}

# A script that ends at once and prints little needs no reporter and no group, which are most of the cost of a run.
try() {
	local out=$root/job/$1.out
	if eval "$2" >"$out"; then say did "$1" "$out"; else say closed "$1"; fi
	: >"$out"
}

stop() {
	local group
	: >"$root/job/$1.killed"
	read -r group <"$root/group/$1" && kill -KILL -- "-$group"
}

# Prints the groups that still have a process, and forgets the others, whose number may be given out again.
live_groups() {
	local file group
	for file in "$root"/group/*; do
		[ -s "$file" ] && read -r group <"$file" || continue
		if kill -0 -- "-$group"; then echo "-$group"; else : >"$file"; fi
	done
}

marked_processes() {
	grep -lsa "PI_SUBAGENT_PLACE=$word" /proc/[0-9]*/environ | cut -d/ -f3
}

finish() {
	local signal targets job
	trap '' HUP INT TERM PIPE
	# The reporters go first, so that a command which is cut off here does not seem to have ended by itself.
	for job in $(jobs -p); do kill -KILL -- "-$job"; done
	for signal in TERM 0 0 0 0 KILL KILL; do
		targets=$(live_groups; marked_processes)
		[ -n "$targets" ] || break
		kill -"$signal" -- $targets
		sleep 0.1
	done
	cd /
	rm -rf "$root" || { chmod -R u+rwx "$root"; rm -rf "$root"; }
}

# Ends at the end of its input or, given a patience, when nothing has come for that many seconds.
serve() {
	local request id rest script
	word=$1 patience=$2 root=${TMPDIR:-/tmp}/$3
	[ ! -t 0 ] || exit
	export PATH HOME=${HOME:-$(cd ~ && pwd)}
	mkdir -m 700 "$root" 2>/dev/null || root=$(mktemp -d "$root.XXXXXX") || exit
	trap 'finish 2>/dev/null' EXIT
	trap exit HUP INT TERM PIPE
	root=$(cd "$root" && pwd -P)
	mkdir "$root/job" "$root/group" "$root/tmp" && mkfifo "$root/turn" || exit
	exec 4<>"$root/turn" 5<&0 2>/dev/null
	echo >&4
	set -m
	printf '%s\0%s' "$root" "$HOME" >"$root/job/ready"
	say ready 0 "$root/job/ready"
	while read -r ${patience:+-t $patience} request id rest; do
		case $request in
		run | try)
			printf -v script %b "$rest"
			"$request" "$id" "$script" </dev/null &
			;;
		put)
			read -r ${patience:+-t $patience} _ < <(head -c "$rest" <&5 >>"$root/job/$id.in" && echo) || exit
			say got "$id" </dev/null &
			;;
		kill) stop "$id" ;;
		ping)
			live_groups >/dev/null
			say pong 0 </dev/null &
			;;
		esac
	done
	exit
}
