import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { AgentCatalog, findAgent } from "../../src/agents/catalog.ts";
import { describeOverridesFileError } from "../../src/agents/overrides/overrides.ts";
import { findAgentFiles } from "../../src/agents/sources/listing.ts";
import { KNOWN } from "../support/agent-files.ts";

let root: string;
const at = (path) => join(root, path);
const project = (trusted = true) => ({ cwd: at("project"), trusted, approved: trusted });
const catalog = () => new AgentCatalog(findAgentFiles(project()), KNOWN);

function prepared(path) {
	mkdirSync(dirname(at(path)), { recursive: true });
	return at(path);
}
const writeAgent = (path) => writeFileSync(prepared(path), "---\ndescription: d\n---\n");
const link = (path, target = at(path)) => symlinkSync(target, prepared(path));

beforeEach(() => {
	root = realpathSync(mkdtempSync(join(tmpdir(), "unreadable-")));
	vi.stubEnv("HOME", at("home"));
	vi.stubEnv("PI_CODING_AGENT_DIR", at("home/pi"));
	for (const name of ["CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "CODEX_HOME", "PI_SUBAGENT_SOURCES"])
		vi.stubEnv(name, "");
});
afterEach(() => {
	vi.unstubAllEnvs();
	rmSync(root, { recursive: true });
});

test("an unreadable folder stops the agents below it and unknown names, and not those above it", () => {
	writeAgent("project/.pi/agents/above.md");
	link("project/.claude/agents");
	writeAgent("home/pi/agents/below.md");

	const path = at("project/.claude/agents");
	expect(catalog().listing.unreadable).toMatchObject([{ path, cause: "ELOOP: too many symbolic links encountered" }]);
	expect(findAgent(catalog(), "above").name).toBe("above");
	for (const name of ["below", "coder", "nobody"])
		expect(() => findAgent(catalog(), name)).toThrow(`${path} cannot be read (ELOOP: too many symbolic links`);
	expect(() => findAgent(catalog(), "below")).toThrow(
		/place of \S+below.md\. Fix .* claude out of PI_SUBAGENT_SOURCES/,
	);

	expect(findAgentFiles(project(false))).toMatchObject({ unreadable: [], untrusted: expect.arrayContaining([path]) });
	vi.stubEnv("PI_SUBAGENT_SOURCES", "pi");
	expect(findAgent(catalog(), "below").name).toBe("below");
});

test("dangling and self-pointing links, and a file in the place of a folder, hide no other agent", () => {
	link("project/.pi/agents/self.md");
	link("project/.pi/agents/gone.md", at("nowhere"));
	link("project/.claude/agents", at("nowhere"));
	writeFileSync(at("project/.codex"), "");
	expect(catalog().listing.unreadable).toEqual([]);
	expect(findAgent(catalog(), "coder").source.scope).toBe("bundled");
});

test("an overrides file that cannot be reached is a problem", () => {
	link("home/pi/subagent-isolation.json");
	link("project/.pi");
	expect(findAgentFiles(project()).overrides.faults.map(describeOverridesFileError)).toEqual(
		["home/pi", "project/.pi"].map(
			(folder) => `${at(folder)}/subagent-isolation.json was ignored: ELOOP: too many symbolic links encountered`,
		),
	);
});

/** Lists the folders in a process that permissions bind, which they do not for root. */
function listWithoutPrivilege() {
	const script = `
		import { findAgentFiles } from ${JSON.stringify(new URL("../../src/agents/sources/listing.ts", import.meta.url))};
		console.log(JSON.stringify(findAgentFiles(${JSON.stringify(project())})));`;
	const dropPrivilege = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"];
	const node = [process.execPath, "--input-type=module", "--eval", script];
	const [command, ...args] = process.getuid() === 0 ? [...dropPrivilege, ...node] : node;
	return JSON.parse(execFileSync(command, args, { encoding: "utf8" }));
}

test.skipIf(process.platform !== "linux")("a locked subfolder, link target or parent folder is listed", () => {
	const locked = ["project/.pi/agents/team", "vault", "project/.claude"];
	for (const folder of locked) writeAgent(`${folder}/agents/coder.md`);
	writeAgent("project/.pi/agents/above.md");
	link("project/.pi/agents/linked.md", at("vault/agents/coder.md"));
	for (const folder of locked) chmodSync(at(folder), 0);
	try {
		const listing = { ...listWithoutPrivilege(), overrides: { entries: new Map(), faults: [] } };
		expect(listing.unreadable).toMatchObject(
			[".pi/agents/linked.md", ".pi/agents/team", ".claude/agents"].map((path) => ({
				path: at(`project/${path}`),
				cause: "EACCES: permission denied",
			})),
		);
		expect(findAgent(new AgentCatalog(listing, KNOWN), "above").name).toBe("above");
		expect(() => findAgent(new AgentCatalog(listing, KNOWN), "coder")).toThrow("EACCES");
	} finally {
		for (const folder of locked) chmodSync(at(folder), 0o700);
	}
});

test.skipIf(process.platform !== "linux")("a locked overrides file stops every agent, as it may restrict any", () => {
	writeFileSync(prepared("home/pi/subagent-isolation.json"), "{}", { mode: 0 });
	const { overrides, ...listing } = listWithoutPrivilege();
	const locked = new AgentCatalog({ ...listing, overrides: { ...overrides, entries: new Map() } }, KNOWN);
	expect(() => findAgent(locked, "coder")).toThrow(/subagent-isolation.json: EACCES.*may restrict this agent/);
});
