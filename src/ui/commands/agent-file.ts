/** `/agents edit`, which opens an agent's file in an editor, and `/agents new`, which writes one from a template. */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CONFIG_DIR_NAME, type ExtensionContext, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import { findCatalogEntry, whyAgentIsUnusable } from "../../agents/catalog.ts";
import { decodeConfigFile } from "../../agents/formats/decode.ts";
import type { Host } from "../../host/host.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { explainWriteErrors } from "../../util/files.ts";
import { directoryAndAncestors } from "../../util/paths.ts";
import { sanitizeForTerminal } from "../../util/text.ts";
import { notifyUser } from "../notify.ts";
import { showInPager } from "../pager.ts";
import { withTerminalSuspended } from "../panel.ts";

const VALID_AGENT_NAME = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u;

/**
 * Opens an agent's file in the user's editor, then reports whether the agent can run. A file that an update would
 * overwrite is shown read-only instead. Outside the terminal UI, only the file's path is printed.
 */
export async function editAgentFile(host: Host, name: string): Promise<void> {
	if (name === "") throw new Error("Usage: /agents edit <name>");
	const entry = findCatalogEntry(agentCatalogOf(host), name);
	const path = entry.kind === "broken" ? entry.path : entry.source.path;
	if (host.ctx.mode !== "tui") return notifyUser(host, path);
	if (path === entry.source.path && (entry.source.scope === "bundled" || entry.source.bundle)) {
		const advice = "An update would undo an edit of this file. Tune the agent in subagent-isolation.json, or copy it.";
		return showInPager(host.ctx, name, [advice, path, "", decodeConfigFile(readFileSync(path))].join("\n"));
	}
	const before = readFileSync(path);
	await editFile(host.ctx, path);
	if (existsSync(path) && before.equals(readFileSync(path))) return notifyUser(host, `${path} was not changed.`);
	const catalog = agentCatalogOf(host);
	const entries = catalog.listing.files
		.filter((file) => file.source.path === entry.source.path)
		.map((file) => catalog.entryOf(file));
	const edited = entries.find((other) => other.name === entry.name) ?? entries[0];
	if (edited?.kind === "agent")
		notifyUser(host, `${edited.name} is ready. /agents doctor ${edited.name} shows how it was read.`);
	else if (edited)
		notifyUser(
			host,
			`${edited.name} cannot run. ${whyAgentIsUnusable(edited)}`,
			edited.kind === "disabled" ? "info" : "error",
		);
}

/** Lets the user edit a file in pi's external editor, or in pi's built-in editor if the external one cannot start. */
async function editFile(ctx: ExtensionContext, path: string): Promise<void> {
	if (await editInExternalEditor(ctx, path)) return;
	const before = decodeConfigFile(readFileSync(path));
	const after = await ctx.ui.editor(`${sanitizeForTerminal(path)} (set EDITOR to use your own editor)`, before);
	if (after !== undefined && after.trim() !== before.trim())
		explainWriteErrors(path, () => writeFileSync(path, `${after.trimEnd()}\n`));
}

/** Opens a file in the external editor, with pi's terminal UI suspended. Resolves with whether the editor started. */
function editInExternalEditor(ctx: ExtensionContext, path: string): Promise<boolean> {
	const settings = SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted: ctx.isProjectTrusted() });
	// Split the editor command at spaces, with no shell quoting, exactly as pi does for its own external editor.
	const [program = "", ...words] = settings.getExternalEditorCommand().split(" ");
	return withTerminalSuspended(ctx, async () => {
		const { exitCode, signal } = await execa(program, [...words, path], { stdio: "inherit", reject: false });
		return exitCode !== undefined || signal !== undefined;
	});
}

/** Handles `/agents new <name> [--project]` by writing a template agent file. Returns a message for the user. */
export function createAgentFile(host: Host, text: string): string {
	const words = text.split(/\s+/);
	const [name = "", ...others] = words.filter((word) => word !== "--project");
	if (!VALID_AGENT_NAME.test(name) || others.length > 0)
		throw new Error("Usage: /agents new <name> [--project]. A name has up to 64 letters, digits, - and _.");
	const path = join(
		words.includes("--project") ? projectAgentsFolder(host.ctx.cwd) : join(getAgentDir(), "agents"),
		`${name}.md`,
	);
	const taken = agentCatalogOf(host).entryNamed(name)?.source.path ?? [path].find(existsSync);
	if (taken)
		throw new Error(
			`There is already an agent "${name}", in ${taken}. Choose another name, or use /agents edit ${name}.`,
		);
	explainWriteErrors(path, () => {
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, agentFileTemplate(name), { flag: "wx" });
	});
	const next = agentCatalogOf(host).entryNamed(name)
		? `/agents edit ${name} opens it.`
		: "It is not read yet; /agents doctor or PI_SUBAGENT_SOURCES says why.";
	return `Wrote ${path}\n${next}`;
}

/**
 * The `.pi/agents` folder for a new project agent: the nearest existing one at or above `cwd`, or else a new one in
 * `cwd`. Only the nearest such folder is read, so creating a closer one would hide the existing agents.
 */
function projectAgentsFolder(cwd: string): string {
	const folderIn = (directory: string): string => join(directory, CONFIG_DIR_NAME, "agents");
	return directoryAndAncestors(cwd).map(folderIn).find(existsSync) ?? folderIn(cwd);
}

/**
 * The content of the agent file that `/agents new` writes. The agent runs without edits, and each commented-out field
 * is valid once its `#` is removed.
 */
const agentFileTemplate = (name: string): string => `---
name: ${JSON.stringify(name)}
description: Says here, in a sentence, what this agent is for. The model chooses an agent by it.

# The only tools that it has. Add edit, write and bash for one that changes files.
tools: read, grep, find, ls

# Tools, commands and paths that it may not use.
# disallowedTools: Bash(git push:*), Read(.env)

# A model from "pi --list-models". Without one, it runs on yours.
# model: inherit
# thinking: low

# A command that must pass before it is done.
# check: npm test

# Work in a copy of the project, which you apply or discard.
# isolation: worktree

# Let it write only in the project, with no network and no sight of your keys.
# sandbox: workspace-write

# Limits for one call.
# maxTurns: 50
# maxCostUsd: 2

# "/agents doctor ${name}" shows how this file is read.
---

This text is the agent's prompt. Say who it is, how it works, and what its final message must contain.
`;
