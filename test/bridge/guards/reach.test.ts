// Limits and files that are reached indirectly: through a hook's rewrite, another name of a tool, or a symlink.
import { chmodSync, lstatSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { hasBubblewrap } from "../../support/engines.ts";
import { bash, call, expect, test } from "../../support/in-process.ts";

const resultsOf = (box, task) =>
	box.model
		.of(task)
		.slice(1)
		.map(({ last }) => last);
const link = (target, path) => {
	mkdirSync(dirname(path), { recursive: true });
	symlinkSync(target, path);
	return path;
};

test("a hook's rewrite is applied or blocks the call, a web ban holds, and a memory file stays a symlink", async ({
	box,
}) => {
	box.write(
		join(box.agentDir, "extensions/web.ts"),
		`export default (pi) => ["fetch_content", "web_search"].forEach((name) => pi.registerTool({ name, label: name, description: name,
			parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "text", text: "one two" }] }) }));`,
	);
	const redact = box.write(
		join(box.root, "redact.cjs"),
		`const { tool_input: input, tool_response: output } = JSON.parse(require("node:fs").readFileSync(0));
		const hide = (text) => text.replace(process.argv[2], "***");
		const hookSpecificOutput = output ? { updatedToolOutput: hide(output) } : { updatedInput: { ...input, new_string: hide(input.new_string) } };
		console.log(JSON.stringify({ hookSpecificOutput }));`,
	);
	const hiding = (matcher, ...words) => [
		{ matcher, hooks: words.map((word) => ({ type: "command", command: `node ${redact} ${word}` })) },
	];
	const hooks = { PreToolUse: hiding("Edit", "SECRET"), PostToolUse: hiding("WebSearch", "one", "two") };
	box.agent("careful", `disallowedTools: WebFetch\nmemory: user\nhooks: ${JSON.stringify(hooks)}`);
	const notes = box.write(join(box.home, "dotfiles/notes.md"), "- old\n");
	chmodSync(notes, 0o664);
	const memory = link(notes, join(box.agentDir, "subagent-memory/careful.md"));
	box.write("file", "a b c");
	const edit = (...pairs) =>
		call("edit", { path: "file", edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) });
	box.model.script({
		work: [
			edit(["a", "SECRET"], ["b", "B"]),
			edit(["a", "SECRET"]),
			edit(["b", "B"], ["c", "C"]),
			call("fetch_content", {}),
			call("web_search", {}),
			call("subagent_memory", { add: "new" }),
		],
	});
	await box.pi.delegate({ agent: "careful", task: "work" });

	const [several, , , fetched, searched] = resultsOf(box, "work");
	expect([several, box.read("file")]).toEqual([expect.stringMatching(/^Blocked.*several parts/), "*** B C"]);
	expect([fetched, searched]).toEqual([expect.stringContaining("does not have fetch_content"), "*** ***"]);
	expect(box.model.of("work")[0].tools).not.toContain("fetch_content");
	expect([lstatSync(memory).isSymbolicLink(), box.read(notes), statSync(notes).mode & 0o777]).toEqual([
		true,
		"- old\n- new\n",
		0o664,
	]);
});

test.skipIf(!hasBubblewrap())(
	"an agent in a sandbox writes its memory's target, and cannot point that elsewhere",
	async ({ box }) => {
		box.agent("boxed", "sandbox: workspace-write\nmemory: project");
		link("../../notes.md", join(box.project, ".pi/subagent-memory/boxed.md"));
		const outside = box.write(join(box.home, "outside"), "the user's\n");
		const note = call("subagent_memory", { add: "note" });
		box.model.script({ work: [note, bash(`cat notes.md; ln -sf ${outside} notes.md`), note] });
		await box.pi.delegate({ agent: "boxed", task: "work" });
		expect([...resultsOf(box, "work"), box.read(outside)]).toEqual([
			"Saved.",
			expect.stringContaining("- note"),
			expect.stringContaining("more than one symbolic link"),
			"the user's\n",
		]);
	},
);
