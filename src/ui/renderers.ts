/** Renders subagent tool calls and results in the host's conversation, as a short summary that expands to Markdown. */

import { contentText } from "@earendil-works/pi-ai";
import { type ExtensionAPI, getMarkdownTheme, type Theme, type ToolRenderers } from "@earendil-works/pi-coding-agent";
import { Box, type Component, Markdown, Text } from "@earendil-works/pi-tui";
import { isRunActive } from "../domain/status.ts";
import { RESULT_MESSAGE_TYPE, USER_ACTION_MESSAGE_TYPE } from "../host/entry-types.ts";
import type { RunResultDetails } from "../host/result-text.ts";
import { rewordForUser } from "../host/user-wording.ts";
import { rewordStopCauseForUser } from "../runs/endings.ts";
import {
	formatDollars,
	formatMinutesSeconds,
	isRecord,
	oneLine,
	pluralize,
	sanitizeForTerminal,
} from "../util/text.ts";
import { renderStatusIcon, renderWithinWidth, truncateToColumns } from "./layout.ts";

const COLLAPSED_ERROR_CHARS = 600;
const COLLAPSED_LINES = 10;

export const subagentToolRenderers: ToolRenderers = {
	renderCall(args: unknown, theme, { expanded }) {
		const given = isRecord(args) ? args : {};
		const text = (...keys: string[]): string =>
			String(keys.map((key) => given[key]).find((value) => value && typeof value === "string") ?? "");
		const agentLabel = oneLine(
			text("agent", "subagent_type", "sessionId", "resume") || (given.fork ? "fork" : "general-purpose"),
			40,
		);
		const title = `${theme.fg("toolTitle", theme.bold("subagent"))} ${theme.fg("accent", agentLabel)}`;
		return textBlock(
			[`${title} ${theme.fg("muted", oneLine(text("description", "task", "prompt"), 60))}`],
			expanded ? text("task", "prompt") : "",
		);
	},
	renderResult({ content, details }, { expanded, isPartial }, theme) {
		// Render nothing for a partial result, since the live view shows progress. If a line changed after scrolling off
		// the top of the terminal, pi would redraw the whole screen.
		if (isPartial) return textBlock([]);
		if (isDetails(details)) return resultBlock(theme, details, expanded ? contentText(content) : "");
		return textBlock([], contentText(content).slice(0, expanded ? undefined : COLLAPSED_ERROR_CHARS));
	},
};

const renderControlResult: ToolRenderers["renderResult"] = ({ content, details }, { expanded }, theme) => {
	const { userWording } = (details ?? {}) as Pick<RunResultDetails, "userWording">;
	const lines = sanitizeForTerminal(rewordForUser(contentText(content), userWording)).split("\n");
	const shown = expanded ? lines : lines.slice(0, COLLAPSED_LINES);
	const more =
		shown.length < lines.length ? [theme.fg("muted", `… ${pluralize(lines.length - shown.length, "more line")}`)] : [];
	return new Text([...shown.map((line) => theme.fg("toolOutput", line)), ...more].join("\n"), 0, 0);
};

export function registerSubagentRenderers(pi: ExtensionAPI): void {
	pi.registerToolRenderer((name, next) => {
		if (name === "subagent") return subagentToolRenderers;
		return name === "subagent_control" ? { ...next(), renderResult: renderControlResult } : next();
	});
	pi.registerMessageRenderer(RESULT_MESSAGE_TYPE, ({ content, details }, { expanded, outputPad }, theme) => {
		if (!isDetails(details)) return undefined;
		const box = new Box(outputPad, 1, (text) => theme.bg("customMessageBg", text));
		box.addChild(
			textBlock([`${theme.fg("toolTitle", theme.bold("subagent"))} ${theme.fg("muted", details.description)}`]),
		);
		box.addChild(resultBlock(theme, details, expanded ? contentText(content) : ""));
		return { render: (width) => renderWithinWidth(box, width), invalidate: () => box.invalidate() };
	});
	pi.registerMessageRenderer(USER_ACTION_MESSAGE_TYPE, ({ content }, _options, theme) =>
		textBlock([theme.fg("dim", ` ${oneLine(contentText(content).replace(/^The user /, "You "), 300)}`)]),
	);
}

const isDetails = (details: unknown): details is RunResultDetails =>
	isRecord(details) && typeof details.handle === "string";

/** Renders a run's result: a status line, then `body` if the result is expanded, or else a short summary. */
function resultBlock(theme: Theme, details: RunResultDetails, body: string): Component {
	const { status, handle, durationMs, turns, costUsd, fileCount, work, summary, evidence, userWording } = details;
	const facts = isRunActive(details)
		? ["sent to the background"]
		: [
				status,
				formatMinutesSeconds(durationMs),
				pluralize(turns, "turn"),
				formatDollars(costUsd),
				...(fileCount > 0 ? [`${pluralize(fileCount, "file")} changed`] : []),
				...(work ? [work] : []),
			];
	const headline = `${renderStatusIcon(theme, isRunActive(details) ? "running" : status)} ${handle} ${theme.fg("dim", facts.join(" · "))}`;
	if (body || isRunActive(details)) return textBlock([headline], rewordForUser(body, userWording));
	const evidenceLines = evidence ? [theme.fg(evidence.isGood ? "dim" : "warning", oneLine(evidence.text, 200))] : [];
	return textBlock([headline, theme.fg("toolOutput", rewordStopCauseForUser(summary)), ...evidenceLines]);
}

/** A component that shows `lines`, each truncated to the terminal's width, followed by wrapped Markdown. */
function textBlock(lines: string[], markdown = ""): Component {
	const body = markdown === "" ? undefined : new Markdown(sanitizeForTerminal(markdown), 0, 0, getMarkdownTheme());
	return {
		render: (width) => [
			...lines.map((line) => truncateToColumns(line, width)),
			...(body ? renderWithinWidth(body, width) : []),
		],
		invalidate: () => body?.invalidate(),
	};
}
