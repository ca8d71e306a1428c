/** `/agents edit` and `/agents new`. */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { findEntry, whyUnusable } from "../../agents/catalog.ts";
import { decodeText } from "../../agents/formats/decode.ts";
import type { Host } from "../../host/host.ts";
import { catalogOf } from "../../plan/target.ts";
import { writing } from "../../util/files.ts";
import { ancestors } from "../../util/paths.ts";
import { editFile } from "../editor.ts";
import { notify } from "../notify.ts";
import { showPage } from "../pager.ts";
import { starterFile } from "./starter.ts";

const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u;

export async function editAgent(host: Host, name: string): Promise<void> {
	if (name === "") throw new Error("Usage: /agents edit <name>");
	const entry = findEntry(catalogOf(host), name);
	const path = entry.kind === "broken" ? entry.path : entry.source.path;
	if (host.ctx.mode !== "tui") return notify(host, path);
	if (path === entry.source.path && (entry.source.scope === "bundled" || entry.source.bundle)) {
		const advice = "An update would undo an edit of this file. Tune the agent in subagent-isolation.json, or copy it.";
		return showPage(host.ctx, name, [advice, path, "", decodeText(readFileSync(path))].join("\n"));
	}
	const before = readFileSync(path);
	await editFile(host.ctx, path);
	if (existsSync(path) && before.equals(readFileSync(path))) return notify(host, `${path} was not changed.`);
	const catalog = catalogOf(host);
	const read = catalog.listing.files
		.filter((file) => file.source.path === entry.source.path)
		.map((file) => catalog.entryOf(file));
	const now = read.find((other) => other.name === entry.name) ?? read[0];
	if (now?.kind === "agent") notify(host, `${now.name} is ready. /agents doctor ${now.name} shows how it was read.`);
	else if (now) notify(host, `${now.name} cannot run. ${whyUnusable(now)}`, now.kind === "disabled" ? "info" : "error");
}

export function newAgent(host: Host, text: string): string {
	const words = text.split(/\s+/);
	const [name = "", ...others] = words.filter((word) => word !== "--project");
	if (!NAME.test(name) || others.length > 0)
		throw new Error("Usage: /agents new <name> [--project]. A name has up to 64 letters, digits, - and _.");
	const path = join(
		words.includes("--project") ? projectFolder(host.ctx.cwd) : join(getAgentDir(), "agents"),
		`${name}.md`,
	);
	const taken = catalogOf(host).winner(name)?.source.path ?? [path].find(existsSync);
	if (taken)
		throw new Error(
			`There is already an agent "${name}", in ${taken}. Choose another name, or use /agents edit ${name}.`,
		);
	writing(path, () => {
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, starterFile(name), { flag: "wx" });
	});
	const next = catalogOf(host).winner(name)
		? `/agents edit ${name} opens it.`
		: "It is not read yet; /agents doctor or PI_SUBAGENT_SOURCES says why.";
	return `Wrote ${path}\n${next}`;
}

/** Only the nearest such folder is read, so a new one would hide the agents above it. */
function projectFolder(cwd: string): string {
	const folderIn = (directory: string): string => join(directory, CONFIG_DIR_NAME, "agents");
	return ancestors(cwd).map(folderIn).find(existsSync) ?? folderIn(cwd);
}
