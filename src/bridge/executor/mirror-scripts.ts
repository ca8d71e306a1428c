/**
 * The bash scripts that keep a worktree's copy on a remote machine. `root` is the executor shell's temporary directory:
 * the copy is its `work` folder, and a private git directory is its `git` folder.
 */
import { quoteForShell } from "../../util/posix.ts";

/** The gitattributes line that turns off every conversion of file content. */
export const NO_CONVERSION_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding";

/**
 * The start of each script. Any failed command ends the script, git ignores the remote machine's settings and uses the
 * hash of the local archive, and the function `sync` runs git on the private git directory.
 */
const prologue = (root: string): string => `set -e -o pipefail; top=${quoteForShell(root)}; unset \${!GIT_*}
	export GIT_CONFIG_NOSYSTEM=1 GIT_DEFAULT_HASH=sha1 HOME="$top" XDG_CONFIG_HOME="$top" LC_ALL=C
	sync() { git --git-dir="$top/git" --work-tree="$top/work" "$@"; }`;

export const REQUIRE_PROGRAMS_SCRIPT = `for program in git xargs stat uniq; do
		command -v $program >/dev/null || { echo "$program is not installed there, or not on its PATH. Install it, and try again." >&2; exit 1; }
	done`;

/**
 * Reads a pack from stdin, and checks out `commit` as a repository of its own. The second `read-tree` drops the file
 * timestamps from the index, so that git has to read every file back instead of trusting its own checkout.
 */
export const checkOutScript = (root: string, commit: string, cwd: string): string => `${prologue(root)}
	cd "$top"; umask 022; git init -q --bare --template= git; git init -q --template= work
	mkdir git/info work/.git/info; echo '${NO_CONVERSION_ATTRIBUTES}' | tee git/info/attributes >work/.git/info/attributes
	cd work; sync index-pack --stdin; sync read-tree --reset -u ${commit}
	echo "$top/git/objects" >.git/objects/info/alternates; cp -p "$top/git/index" .git/index; git update-ref HEAD ${commit}
	sync read-tree ${commit}; sync update-index -q --refresh; mkdir -p -- ${quoteForShell(cwd)}`;

/** Sets the permissions of the files whose NUL-terminated paths are on stdin. */
export const chmodScript = (root: string, permissions: number): string =>
	`${prologue(root)}; cd "$top/work"; xargs -0 chmod -- ${permissions.toString(8)}`;

/**
 * Writes the copy's files as a git tree, and prints the tree's ID. Then it prints the files' octal permissions in the
 * tree's order, as `uniq -c` shortens them, since git stores only the executable bit.
 *
 * git would record a nested repository as a submodule unless the index has an entry inside it, so a dummy entry is
 * added to each first. git only warns of a folder that it cannot read, whose files would then be left behind unnoticed.
 */
export const snapshotScript = (root: string): string => `${prologue(root)}; cd "$top/work"
	nested=yes
	while [ -n "$nested" ]; do
		nested=
		warnings=$(sync ls-files -z --others --modified --exclude-standard 2>&1 >"$top/paths") || { echo "$warnings" >&2; exit 1; }
		[[ $warnings != *"could not open directory"* ]] || { echo "$warnings" >&2; exit 1; }
		while IFS= read -r -d '' path; do
			[ -d "$path" ] && [ ! -L "$path" ] || continue
			sync update-index --add --replace --cacheinfo 100644 $(sync hash-object -w --stdin </dev/null) "\${path%/}/.pi-subagent"; nested=yes
		done <"$top/paths"
	done
	sync add --all; sync write-tree; sync ls-files -z >"$top/paths"
	stat -c %a . >/dev/null 2>&1 && format='-c %a' || format='-f %Lp'
	[ ! -s "$top/paths" ] || xargs -0 stat $format -- <"$top/paths" | uniq -c`;

/** Prints a pack of the objects that `tree` has and `base` lacks. */
export const packScript = (root: string, tree: string, base: string): string =>
	`${prologue(root)}; printf '%s\\n' ${tree} ^${base} | sync pack-objects --quiet --revs --stdout`;

export const listIgnoredScript = (root: string): string =>
	`${prologue(root)}; cd "$top/work"; sync ls-files -z --others --ignored --directory --no-empty-directory --exclude-standard`;

/** Renames the copy to `kept`, which `serve.sh` does not remove. A rename works on a full disk too. */
export const keepCopyScript = (root: string): string => `${prologue(root)}; mv "$top/work" "$top/kept"`;
