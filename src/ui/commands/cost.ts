/** The `/agents cost [days]` command, which totals the project's subagent costs by agent, by model and by day. */
import { visibleWidth } from "@earendil-works/pi-tui";
import { listResponseCostsSince, type ModelResponseCost } from "../../history/costs.ts";
import { formatDollars, joinFirstItems, oneLine, pluralize } from "../../util/text.ts";
import { formatJsonForScript } from "./json-output.ts";

const DEFAULT_DAYS = 30;

/**
 * Formats the cost report for the number of days in `text`. Days are calendar days in the local time zone, and today
 * counts as one.
 */
export function formatCostReport(cwd: string, text: string, isJson = false): string {
	const days = text === "" ? DEFAULT_DAYS : Number(text);
	if (!/^([1-9]\d{0,4})?$/.test(text))
		throw new Error(`Usage: /agents cost [days], with a whole number from 1 to 99999. The default is ${DEFAULT_DAYS}.`);
	const now = new Date();
	const since = new Date(now.getFullYear(), now.getMonth(), now.getDate() - days + 1);
	const { charges, unreadable } = listResponseCostsSince(cwd, since.getTime());
	const grouped = (keyOf: (charge: ModelResponseCost) => string): CostRow[] =>
		[...Map.groupBy(charges, keyOf)].map(([name, some]) => ({ name, ...total(some) }));
	const costliestFirst = (a: CostRow, b: CostRow): number => b.costUsd - a.costUsd || b.tokens - a.tokens;
	const byAgent = grouped(({ agent }) => agent).sort(costliestFirst);
	const byModel = grouped(({ model }) => model).sort(costliestFirst);
	const byDay = grouped(({ at }) => dayOf(new Date(at))).sort((a, b) => b.name.localeCompare(a.name));
	if (isJson) return formatJsonForScript({ days, ...total(charges), byAgent, byModel, byDay, unreadable });
	const period = days === 1 ? "today" : `in the last ${days} days`;
	const gaps = unreadable.length > 0 ? [`Not counted, as they cannot be read: ${joinFirstItems(unreadable, 3)}`] : [];
	if (charges.length === 0) return [`No subagent of this project was charged ${period}.`, ...gaps].join("\n");

	const { costUsd, tokens, runs } = total(charges);
	return [
		`This project's subagents cost ${formatDollars(costUsd)} ${period}: ${pluralize(runs, "run")}, ${formatCount(tokens)} tokens.`,
		table("By agent", byAgent),
		table("By model", byModel),
		table("By day", byDay),
		...gaps,
	].join("\n\n");
}

interface CostRow {
	name: string;
	costUsd: number;
	tokens: number;
	runs: number;
}

function total(charges: ModelResponseCost[]): Omit<CostRow, "name"> {
	return {
		costUsd: charges.reduce((sum, { costUsd }) => sum + costUsd, 0),
		tokens: charges.reduce((sum, { tokens }) => sum + tokens, 0),
		runs: new Set(charges.map(({ sessionId }) => sessionId)).size,
	};
}

function table(title: string, all: CostRow[]): string {
	const rows = all.map((row) => ({ ...row, name: oneLine(row.name, 44) }));
	const width = Math.max(...rows.map(({ name }) => visibleWidth(name)));
	const lines = rows.map(({ name, costUsd, tokens, runs }) => {
		const padding = " ".repeat(width - visibleWidth(name));
		return `  ${name}${padding} ${formatDollars(costUsd).padStart(8)} ${formatCount(tokens).padStart(11)} tokens  ${pluralize(runs, "run")}`;
	});
	return [title, ...lines].join("\n");
}

const formatCount = (number: number): string => number.toLocaleString("en");
const dayOf = (date: Date): string =>
	[date.getFullYear(), date.getMonth() + 1, date.getDate()].map((part) => String(part).padStart(2, "0")).join("-");
