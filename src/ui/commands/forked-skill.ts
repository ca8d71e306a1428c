/** A skill with `context: fork` runs in a subagent, and only its result enters the host's conversation. */

import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { FileError } from "../../agents/agent.ts";
import { decodeText } from "../../agents/decode.ts";
import { parseMarkdown } from "../../agents/frontmatter.ts";
import * as schemas from "../../agents/schemas.ts";
import { loadedSkill, skillText } from "../../agents/skills.ts";
import type { Host } from "../../host/host.ts";
import { load } from "../../util/lazy.ts";

/** Returns the way to run the skill that `/skill:name args` invokes, or undefined if pi is to expand it as usual. */
export function forkedSkill(pi: ExtensionAPI, input: string): ((host: Host) => Promise<void>) | undefined {
	const [, name = "", request = ""] = /^\/skill:(\S+)\s*(.*)$/s.exec(input) ?? [];
	const filePath = loadedSkill(pi, name)?.filePath;
	if (!filePath) return undefined;
	const source = decodeText(readFileSync(filePath));
	const fields = /^\s*context\s*:/im.test(source) ? parseMarkdown(source)?.fields : undefined;
	if (String(fields?.find("context")?.value).toLowerCase() !== "fork" || !fields) return undefined;

	return async (host) => {
		const text = skillText({ name, filePath });
		// Claude Code's skills say where their arguments go.
		const task = text.includes("$ARGUMENTS")
			? text.replaceAll("$ARGUMENTS", () => request)
			: `${text}\n\n${request || "Carry out this skill."}`;
		try {
			const [agent, model] = [fields.read("agent", schemas.text), fields.read("model", schemas.text)];
			const allowedTools = fields.find("allowed-tools")?.value;
			await (await load(() => import("../run-actions.ts"))).startForPerson(host, {
				agent,
				model,
				allowedTools,
				description: input,
				task,
			});
		} catch (error) {
			throw error instanceof FileError
				? new Error(`${filePath}:${error.line}: ${error.message}`, { cause: error })
				: error;
		}
	};
}
