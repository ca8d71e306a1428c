// Where agents are found, and which gets a name.

import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { areDiscoveryInputsUnchanged } from "../../../src/agents/sources/inputs.ts";
import { judge } from "../../support/agent-files.ts";
import { useDisk } from "../../support/disk.ts";
import { hasSymlinks } from "../../support/platform.ts";

const disk = useDisk();
const promptOf = (name) => disk.agent(name).prompt;

function installPlugin(name, install = {}, manifest = undefined) {
	const installPath = join(disk.root, "plugins", name);
	if (manifest) disk.write(`plugins/${name}/.claude-plugin/plugin.json`, manifest);
	return [`${name}@market`, [{ scope: "user", installPath, ...install }]];
}
const plugins = (...installs) =>
	disk.write("home/.claude/plugins/installed_plugins.json", { version: 2, plugins: Object.fromEntries(installs) });

const FOLDERS = {
	copilot: ["project/.github/agents", "home/.copilot/agents"],
	gemini: ["project/.gemini/agents", "home/.gemini/agents"],
	cursor: ["project/.cursor/agents", "home/.cursor/agents"],
	packages: ["kit/agents"],
	plugins: ["plugins/kit/agents"],
};

test.each(Object.entries(FOLDERS))("%s adds agents, takes no name, and can be left out", (source, folders) => {
	disk.write("home/agent/settings.json", { packages: [join(disk.root, "kit")] });
	plugins(installPlugin("kit"));
	const mine = "home/.codex/agents/mine.toml";
	disk.write(mine, `description = "d"\ndeveloper_instructions = "${mine}"`);
	for (const [index, folder] of folders.entries()) {
		for (const name of [`new${index}`, "both", "mine", "plan"]) disk.markdown(`${folder}/${name}.md`);
		disk.markdown(`${folder}/coder.md`, "tools: [");
		disk.markdown(`${folder}/writer.md`, "disabled: true");
	}
	for (const [index, folder] of folders.entries()) expect(promptOf(`new${index}`)).toBe(`${folder}/new${index}.md`);
	expect(["both", "mine"].map(promptOf)).toEqual([`${folders[0]}/both.md`, mine]);
	expect(["plan", "coder", "writer"].map((name) => disk.agent(name).source.scope)).toEqual(Array(3).fill("bundled"));
	expect(promptOf(`${source.endsWith("s") ? "kit" : source}:plan`)).toBe(`${folders[0]}/plan.md`);
	expect(disk.roster()).toMatch(/- (kit:)?new0: d/);

	vi.stubEnv("PI_SUBAGENT_SOURCES", source);
	expect(promptOf("mine")).toBe(`${folders[0]}/mine.md`);
	vi.stubEnv("PI_SUBAGENT_SOURCES", "pi,claude,opencode,codex");
	expect(() => disk.agent("new0")).toThrow("Unknown agent");
});

test("in an untrusted project, no tool's agents or settings are read", () => {
	for (const folder of [".github", ".gemini", ".cursor"]) disk.markdown(`project/${folder}/agents/a.md`);
	disk.write("project/opencode.json", { agent: { a: { description: "d" } } });
	disk.write("project/.codex/config.toml", '[agents.a]\ndescription = "d"');
	disk.project = { ...disk.project, trusted: false, approved: false };
	expect(() => disk.agent("a")).toThrow("does not trust this project");
	expect(disk.catalog().listing.untrusted).toHaveLength(5);
});

test("a monorepo's agents are all found, the nearer first, and none above the repository", () => {
	for (const path of [
		"project/.claude/agents/top",
		"project/.claude/agents/both",
		"project/pkg/.claude/agents/both",
		".claude/agents/far",
	])
		disk.markdown(`${path}.md`);
	disk.project.cwd = join(disk.root, "project/pkg");
	expect(["top", "both"].map(promptOf)).toEqual([
		"project/.claude/agents/top.md",
		"project/pkg/.claude/agents/both.md",
	]);
	expect(() => disk.agent("far")).toThrow("Unknown agent");
	disk.markdown("project/.claude/agents/coder.md");
	expect([disk.agent("coder").source.scope, promptOf("claude:coder")]).toEqual([
		"bundled",
		"project/.claude/agents/coder.md",
	]);
});

test("to an agent of a further source, a name means its own team's agent first", () => {
	disk.markdown("project/.github/agents/team/coder.agent.md", "tools: [read]");
	expect(disk.agentFor("copilot", "coder")).toMatchObject({ name: "team--coder", tools: ["read"] });
	expect([disk.agentFor("copilot", "writer"), disk.agentFor("cursor", "coder")]).toMatchObject(
		Array(2).fill({ source: { scope: "bundled" } }),
	);
});

test("a name in the body of an OpenCode agent claims no entry, and an unquoted variable breaks nothing", () => {
	disk.write("project/.opencode/agents/ci.md", "---\ndescription: d\n---\nname: deploy\non: push\n");
	disk.write(
		"project/opencode.json",
		'{ "port": {env:PORT}, "permission": "deny", "agent": { "deploy": { "prompt": "p", "permission": "allow" } } }',
	);
	expect(["ci", "deploy"].map((name) => disk.agent(name).tools)).toEqual([[], undefined]);
});

test("a Codex role takes no name by the path of its file, and one without a file describes the file of its name", () => {
	disk.write("project/.codex/agents/explore.toml", 'developer_instructions = "PART"');
	disk.write("project/.codex/agents/reviewer.toml", 'developer_instructions = "OWN"');
	disk.write("home/.codex/agents/x.toml", 'name = "audit"\ndeveloper_instructions = "p"\nsandbox_mode = "read-only"');
	disk.write(
		"project/.codex/config.toml",
		`[agents]
		checker = { description = "d", config-file = "agents/explore.toml", sandbox_mode = "read-only" }
		reviewer = { description = "d", config_file = "agents/reviewer.toml" }
		audit = { description = "Mine" }`,
	);
	expect(["explore", "checker", "reviewer", "audit"].map(disk.agent)).toMatchObject([
		{ source: { scope: "bundled" } },
		{ prompt: "PART", permissionMode: "plan" },
		{ prompt: "OWN" },
		{ description: "Mine", permissionMode: "plan" },
	]);
	expect(() => disk.agent("codex:audit")).toThrow("Unknown agent");
});

test("a second name reaches an agent, and never displaces another's first", () => {
	disk.markdown("project/.opencode/agent/team/scout.md", "name: Scout");
	disk.markdown("project/.opencode/agent/team/builder.md", "name: coder");
	disk.markdown("project/.pi/agents/worker.md", "aliases: developer, writer\npackage: kit");
	disk.markdown("project/.github/agents/lint.agent.md", "name: The Linter");
	disk.markdown("project/.claude/agents/fix.agent.md", "name: The Fixer");
	const names = [
		"scout",
		"team/scout",
		"team/builder",
		"developer",
		"kit.worker",
		"lint",
		"the linter",
		"fix",
		"the-fixer",
	];
	expect(names.map((name) => /(\w+)[.\w]*$/.exec(promptOf(name))[1]).join(" ")).toBe(
		"scout scout builder worker worker lint lint fix fix",
	);
	expect(["coder", "writer"].map((name) => disk.agent(name).source.scope)).toEqual(["bundled", "bundled"]);
	expect(disk.roster().match(/^- [^:]+(?=: d$)/gm)).toEqual([
		"- worker",
		"- The Fixer",
		"- team/builder",
		"- Scout",
		"- lint",
	]);
});

test.skipIf(!hasSymlinks)(
	"a link to a missing file does not let a lower agent run in its place (skipped without symlinks)",
	() => {
		symlinkSync("gone.md", disk.markdown("home/agent/agents/x.md").replace("x.md", "coder.md"));
		expect(() => disk.agent("coder")).toThrow("a link to a file that is missing");
	},
);

test("opencode.json declares agents, limits all of them, and turns them off", () => {
	disk.write(
		"home/.config/opencode/opencode.jsonc",
		'\ufeff{ // mine\r\n"permission": { "bash": { "rm *": "deny" } }, "tools": { "write": false }, }',
	);
	disk.write("project/prompt.txt", "FROM A FILE\n");
	disk.write("project/opencode.json", {
		agent: {
			docs: {
				description: "d",
				prompt: "{file:./prompt.txt}",
				tools: { write: true },
				permission: { bash: { "rm -i *": "allow" } },
			},
			filed: { permission: { edit: "deny" }, steps: 4 },
			off: { disable: true },
			boss: { description: "d", mode: "primary" },
			lost: { description: "d", prompt: "{file:./missing}" },
			plan: { permission: { edit: "allow" } },
			explore: { disable: true },
		},
	});
	for (const name of ["filed", "off"]) disk.markdown(`project/.opencode/agents/${name}.md`);
	const [docs, filed] = ["docs", "filed"].map(disk.agent);
	expect([docs, filed]).toMatchObject([
		{ prompt: "FROM A FILE", deniedTools: [] },
		{ maxTurns: 4, deniedTools: ["edit", "write"] },
	]);
	expect([docs, filed].map((one) => ["rm x", "rm -i x"].map((command) => judge(one, "bash", { command })))).toEqual([
		["deny", "allow"],
		["deny", "deny"],
	]);
	expect(() => disk.agent("off")).toThrow("opencode.json disables it");
	expect(() => disk.agent("boss")).toThrow("mode: primary");
	expect(() => disk.agent("lost")).toThrow("missing");
	expect(["plan", "explore"].map((name) => disk.agent(name).source.scope)).toEqual(["bundled", "bundled"]);

	disk.write("project/opencode.json", '{ "permission": ');
	expect(() => disk.agent("filed")).toThrow(/opencode.json.*may restrict this agent/);
	expect(disk.agent("coder").name).toBe("coder");
});

test("Codex's config.toml declares roles, with a file in its folder, elsewhere, or none", () => {
	disk.write(
		"project/.codex/config.toml",
		`model = "m"\n[agents]\nmax_threads = 4
		[agents.scout]\ndescription = "Looks"\nconfig_file = "agents/a.toml"
		[agents.far]\ndescription = "Far"\nconfig_file = "../roles/b.toml"
		[agents.bare]\ndescription = "Bare"
		[agents.lost]\ndescription = "Lost"\nconfig_file = "missing.toml"
		[agents.coder]\ndescription = "Taken"`,
	);
	disk.write("project/.codex/agents/a.toml", 'sandbox_mode = "read-only"\ndeveloper_instructions = "P"');
	disk.write("project/roles/b.toml", 'model = "small"');
	expect(["scout", "far", "bare", "coder"].map(disk.agent)).toMatchObject([
		{ description: "Looks", prompt: "P", permissionMode: "plan" },
		{ description: "Far", models: ["small"] },
		{ description: "Bare" },
		{ source: { scope: "bundled" } },
	]);
	expect(() => disk.agent("lost")).toThrow("missing.toml");
	expect(disk.roster()).toContain("- scout: Looks");
});

test("a package's manifest may say where its agents lie, but not outside it", () => {
	const manifests = [
		{ pi: { agents: ["./x", "!x/old*"] } },
		{ pi: { subagents: { agents: ["x/a1.md"] } } },
		{ "pi-subagents": { agents: ["./x/*.md"] } },
	];
	for (const [index, manifest] of [...manifests, { pi: { agents: ["../p0/agents"] } }].entries()) {
		disk.write(`p${index}/package.json`, { name: `@scope/p${index}`, ...manifest });
		disk.markdown(`p${index}/x/a${index}.md`, "tools: read, its_own_tool");
		disk.markdown(index === 0 ? "p0/x/old.md" : `p${index}/agents/unlisted.md`);
	}
	disk.write("home/agent/settings.json", { packages: ["../../p0", "../../p1", { source: "../../p3" }] });
	disk.write("project/.pi/settings.json", { packages: ["../../p2"] });
	expect(["a0", "p1:a1", "a2"].map(disk.agent)).toMatchObject([
		{ tools: ["read"], droppedTools: ["its_own_tool"] },
		{ source: { scope: "user" } },
		{ source: { scope: "project" } },
	]);
	expect(() => disk.agent("old")).toThrow("Unknown agent");
	expect(() => disk.agent("unlisted")).toThrow("lists agents outside itself");
});

test("a plugin's agents load where it is installed and enabled, and run no commands", () => {
	plugins(
		installPlugin("on"),
		installPlugin("off"),
		installPlugin("here", { scope: "project", projectPath: disk.project.cwd }),
		installPlugin("there", { scope: "project", projectPath: join(disk.root, "other") }),
		installPlugin("listed", {}, { name: "named", agents: ["./own/b.md"] }),
	);
	disk.write("home/.claude/settings.json", { enabledPlugins: { "off@market": true, "on@market": true } });
	disk.write("project/.claude/settings.local.json", { enabledPlugins: { "off@market": false } });
	for (const name of ["off", "here", "there", "listed"]) disk.markdown(`plugins/${name}/agents/a.md`);
	disk.markdown("plugins/listed/own/b.md");
	disk.markdown(
		"plugins/on/agents/review/a.md",
		"permissionMode: plan\ncheck: x\nextensions: [./x.ts]\nhooks: { Stop: { command: x } }\nmcpServers: { db: { command: x } }",
	);
	expect(disk.roster().match(/^- \S+(?=: d$)/gm)).toEqual(["- on:review:a", "- here:a", "- named:b"]);
	expect(disk.agent("on:review:a")).toMatchObject({
		permissionMode: "plan",
		hooks: [],
		mcpServers: {},
		extensionPaths: [],
	});
	expect(disk.agent("on:review:a").check).toBeUndefined();
});

test.each([
	["a new folder", () => disk.markdown("home/.cursor/agents/b.md")],
	["a new file in a subfolder", () => disk.markdown("project/.github/agents/deep/b.md")],
	["a changed file", () => disk.markdown("project/.github/agents/deep/a.md", "tools: []")],
	["an entry", () => disk.write("project/.pi/subagent-isolation.json", { a: false })],
	["OpenCode's settings", () => disk.write("project/opencode.json", {})],
	["a package", () => disk.write("home/agent/settings.json", { packages: [] })],
	["a plugin", () => plugins()],
	["a variable", () => vi.stubEnv("COPILOT_HOME", "/elsewhere")],
])("the cached roster is out of date after %s", (_what, change) => {
	disk.markdown("project/.github/agents/deep/a.md");
	const { seen } = disk.catalog().listing.inputs;
	expect(areDiscoveryInputsUnchanged(seen, disk.project)).toBe(true);
	change();
	expect(areDiscoveryInputsUnchanged(seen, disk.project)).toBe(false);
});
