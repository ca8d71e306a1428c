# The executor shell: one long-lived bash, in a sandbox or on a remote machine, that runs the scripts that its client
# (`connection.ts`) sends. The client writes this file to the shell's stdin, and then its requests. The code uses only
# bash 3.2, the POSIX utilities, `head -c` and `mktemp`, so that it runs on a machine with nothing else installed.
#
# Requests, one per line. A script is escaped for `printf %b`.
#   run <id> <script>   Runs the script, and streams its output in `data` frames.
#   try <id> <script>   Runs a short script, and answers with one `did` or `closed` frame.
#   put <id> <n>        Appends the n bytes that follow to the stdin of the later `run` with this ID.
#   kill <id>           Kills the process group of a `run`.
#   ping                Asks for a `pong` frame.
#
# Frames, each written as "<TOKEN<kind id", a line feed, the body and ">TOKEN>". The client chooses TOKEN at random.
#   ready    The shell has started. The body is its temporary directory, a NUL and its home directory.
#   data     Output of a `run`. When the script exits, "=TOKEN=<exit code>=" follows its output.
#   closed   No process holds the output of a `run` open any more, or a `try` failed.
#   did      A `try` succeeded. The body is its stdout.
#   got      The bytes of a `put` are stored. The client must send nothing between those bytes and this frame.
#   full     The bytes of a `put` could not be stored, and the shell exits.
#   pong     The answer to a `ping`.

# Writes a frame of kind $1 for request $2, with the file $3 as its body. Many processes write frames, so the FIFO on
# file descriptor 4 is a lock: a writer reads its single line, and puts the line back when done.
send_frame() {
	local LC_ALL=C text
	read -r _ <&4
	printf '<%s<%s %s\n' "$frame_token" "$1" "$2"
	# A frame's body without a NUL fits in a shell variable, which saves starting `cat`.
	if IFS= read -r -d '' text <"${3:-/dev/null}"; then cat "$3"; else printf %s "$text"; fi
	# A line feed ends each frame, because Slurm's srun buffers output until the end of a line.
	printf '>%s>\n' "$frame_token"
	echo >&4
}

# Handles a `run` request. The script gets its own process group, so that a `kill` request reaches all that it starts,
# and never a process that holds the lock for writing frames.
run() {
	local stem=$root/job/$1 input=/dev/null
	[ ! -e "$stem.in" ] || input=$stem.in
	{
		set -m
		(
			export PI_SUBAGENT_PLACE=$frame_token TMPDIR=$root/tmp
			eval "$2"
		) <"$input" 2>&1 4>&- 5<&- &
		echo $! >"$root/group/$1"
		[ ! -e "$stem.killed" ] || kill -KILL -- -$!
		wait $!
		printf '=%s=%d=' "$frame_token" $?
	} 2>/dev/null | {
		# Each `dd` makes one read of all that the pipe holds, so output is sent as soon as it is written, and the exit code
		# marker is never split across frames.
		while dd bs=1048576 count=1 of="$stem.out" 2>/dev/null && [ -s "$stem.out" ]; do send_frame data "$1" "$stem.out"; done
		send_frame closed "$1"
		rm -f "$stem".*
	}
}

# Handles a `try` request. A script that exits at once and prints little needs no process group and no process to stream
# its output, which are most of the cost of a `run`.
try() {
	local out=$root/job/$1.out
	if eval "$2" >"$out"; then send_frame did "$1" "$out"; else send_frame closed "$1"; fi
	: >"$out"
}

# Handles a `kill` request. The `.killed` file covers a script whose process group has not been recorded yet.
stop() {
	local group
	: >"$root/job/$1.killed"
	read -r group <"$root/group/$1" && kill -KILL -- "-$group"
}

# Prints the scripts' process groups that still have a process, and forgets the others, since their IDs may be reused.
live_groups() {
	local file group
	for file in "$root"/group/*; do
		[ -s "$file" ] && read -r group <"$file" || continue
		if kill -0 -- "-$group"; then echo "-$group"; else : >"$file"; fi
	done
}

# Prints the processes that have this shell's token in their environment, which finds those that left their group.
marked_processes() {
	grep -lsa "PI_SUBAGENT_PLACE=$frame_token" /proc/[0-9]*/environ | cut -d/ -f3
}

# Runs when the executor shell exits: ends every process that its scripts started, and removes its temporary directory.
finish() {
	local signal targets job
	trap '' HUP INT TERM PIPE
	# The jobs that stream output are killed first, so that the client gets no exit code for a command that this clean-up
	# kills, and cannot take the command for finished.
	for job in $(jobs -p); do kill -KILL -- "-$job"; done
	for signal in TERM 0 0 0 0 KILL KILL; do
		targets=$(live_groups; marked_processes)
		[ -n "$targets" ] || break
		kill -"$signal" -- $targets
		sleep 0.1
	done
	cd /
	# The client renames the agent's folder to `kept` if it could not fetch the changes, whose only copy is then here.
	[ ! -d "$root/kept" ] || { rm -rf "$root"/{job,group,tmp,turn,paths}; return; }
	rm -rf "$root" || { chmod -R u+rwx "$root"; rm -rf "$root"; }
}

# The executor shell's main loop. It exits when stdin closes or, if $2 gives a timeout, when no request has come for
# that many seconds. $1 is the frame token, $3 names the temporary directory, and $4 is the client's umask.
serve() {
	local request id rest script reply
	frame_token=$1 silence_timeout=$2 root=${TMPDIR:-/tmp}/$3
	[ ! -t 0 ] || exit
	export PATH HOME=${HOME:-$(cd ~ && pwd)}
	# New files are no more open than they would be on the client's machine, or than is usual on this one.
	umask "$(printf %o $(($(umask) | $4)))"
	# A signal that was ignored when bash started, as under `nohup`, stays ignored in every command. Only `env` can reset it.
	with_default_signals=
	! env --default-signal true 2>/dev/null || with_default_signals='env --default-signal'
	mkdir -m 700 "$root" 2>/dev/null || root=$(mktemp -d "$root.XXXXXX") || exit
	trap 'finish 2>/dev/null' EXIT
	trap exit HUP INT TERM PIPE
	root=$(cd "$root" && pwd -P)
	mkdir "$root/job" "$root/group" "$root/tmp" && mkfifo "$root/turn" || exit
	exec 4<>"$root/turn" 5<&0 2>/dev/null
	echo >&4
	set -m
	printf '%s\0%s' "$root" "$HOME" >"$root/job/ready"
	send_frame ready 0 "$root/job/ready"
	while read -r ${silence_timeout:+-t $silence_timeout} request id rest; do
		case $request in
		run | try)
			printf -v script %b "$rest"
			"$request" "$id" "$script" </dev/null &
			;;
		put)
			read -r ${silence_timeout:+-t $silence_timeout} reply < <(head -c "$rest" <&5 >>"$root/job/$id.in" && echo got || echo full) || exit
			[ "$reply" = got ] || { send_frame full "$id" </dev/null; exit; }
			send_frame got "$id" </dev/null &
			;;
		kill) stop "$id" ;;
		ping)
			live_groups >/dev/null
			send_frame pong 0 </dev/null &
			;;
		esac
	done
	exit
}
