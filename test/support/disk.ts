// A scratch home and project whose agents are read in this process, with no pi.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, vi } from "vitest";
import { AgentCatalog, findAgent } from "../../src/agents/catalog.ts";
import { formatAgentRoster } from "../../src/agents/roster.ts";
import { findAgentFiles } from "../../src/agents/sources/listing.ts";
import { KNOWN } from "./agent-files.ts";

const MOVING_FOLDERS =
	`PI_SUBAGENT_SOURCES CLAUDE_CONFIG_DIR CLAUDE_CODE_PLUGIN_CACHE_DIR XDG_CONFIG_HOME OPENCODE_CONFIG
	CODEX_HOME COPILOT_HOME GEMINI_CLI_HOME`.split(/\s+/);

export function useDisk() {
	const disk = {
		root: "",
		project: {},
		write(path, content) {
			const full = join(disk.root, path);
			mkdirSync(dirname(full), { recursive: true });
			writeFileSync(full, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
			return full;
		},
		/** Its body is its path. */
		markdown: (path, fields = "") => disk.write(path, `---\ndescription: d\n${fields}\n---\n${path}\n`),
		catalog: () => new AgentCatalog(findAgentFiles(disk.project), KNOWN),
		agent: (name) => findAgent(disk.catalog(), name),
		agentFor: (family, name) => findAgent(disk.catalog(), name, family),
		roster: () => formatAgentRoster(disk.catalog()),
	};
	beforeEach(() => {
		disk.root = realpathSync.native(mkdtempSync(join(tmpdir(), "disk-")));
		disk.project = { cwd: join(disk.root, "project"), trusted: true, approved: true };
		disk.write("project/.git/HEAD", "");
		for (const name of MOVING_FOLDERS) vi.stubEnv(name, undefined);
		for (const name of ["HOME", "USERPROFILE"]) vi.stubEnv(name, join(disk.root, "home"));
		vi.stubEnv("PI_CODING_AGENT_DIR", join(disk.root, "home/agent"));
	});
	afterEach(() => {
		vi.unstubAllEnvs();
		rmSync(disk.root, { recursive: true });
	});
	return disk;
}
