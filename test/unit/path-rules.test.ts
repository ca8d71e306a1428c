// Which file a rule on a path is held against: after a change of directory, and among names that look alike.

import { homedir } from "node:os";
import { basename } from "node:path";
import { expect, test } from "vitest";
import { agent, judge } from "../support/agent-files.ts";
import { isWindows } from "../support/platform.ts";

test.each([
	["cd; cat .ssh/id_rsa", "deny"],
	["cd -- && cat .ssh/id_rsa", "deny"],
	["cd $HOME && cat .ssh/id_rsa", "deny"],
	['cd "$HOME"/.ssh; cat id_rsa', "deny"],
	[`cd "\${HOME}/.ssh" && echo x >> config`, "deny"],
	["cat $HOME/.ssh/id_rsa", "deny"],
	[`cd ~; cd ..; cat ${basename(homedir())}/.ssh/id_rsa`, "deny"],
	["cd ~/.ssh; cat $PWD/id_rsa", "deny"],
	['cd ~; cd "$(pwd)/.ssh"; cat id_rsa', "deny"],
	["cd; cd /tmp; cd -; cat .ssh/id_rsa", "deny"],
	["cd; pushd /tmp; popd; cat .ssh/id_rsa", "deny"],
	["cd; pushd /tmp; pushd; cat .ssh/id_rsa", "deny"],
	["cd; cd -; cat top/x", "deny"],
	["pushd ~; popd; cat top/x", "deny"],
	["cd $UNKNOWN; cat top/x", "deny"],
	["cd; cd -; cat .ssh/id_rsa", "allow"],
	["(cd); cat .ssh/id_rsa", "allow"],
	["cat $HOMEPAGE/.ssh/id_rsa", "allow"],
	["cd; cat top/x", "allow"],
])("under bans on ~/.ssh and /top, `%s` is judged %s", (command, effect) => {
	expect(judge(agent("disallowedTools: Read(~/.ssh/**), Read(/top/**)", "claude"), "bash", { command })).toBe(effect);
});

test.each([["my docs", "my\u3000docs/x"], ["Bob's", "Bob’s/x"], ...(isWindows ? [] : [["src", "src\\x"]])])(
	"a ban on %s covers %s, and a grant does not",
	(folder, path) => {
		const [granted, banned] = ["tools", "disallowedTools"].map((key) => agent(`${key}: Write(${folder}/**)`, "claude"));
		expect([granted, banned].map((one) => judge(one, "write", { path }))).toEqual(["deny", "deny"]);
		expect(judge(granted, "write", { path: `${folder}/x` })).toBe("allow");
	},
);
