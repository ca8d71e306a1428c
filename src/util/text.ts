/** Small helpers for parsing, sanitizing, truncating and formatting text. */
import { stripVTControlCharacters } from "node:util";

export function errorMessage(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}

export function errorCode(error: unknown): string | undefined {
	return isRecord(error) && typeof error.code === "string" ? error.code : undefined;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
	return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Parses a JSON object. Returns undefined if the text is not valid JSON, or is JSON of another type. */
export function parseJsonObject(text: string): Record<string, unknown> | undefined {
	try {
		const value: unknown = JSON.parse(text);
		return isRecord(value) ? value : undefined;
	} catch {
		return undefined;
	}
}

/** Returns a deep copy of JSON-like data in which `change` has been applied to every string value. */
export function mapStringsDeep<Data>(data: Data, change: (text: string) => string): Data {
	if (typeof data === "string") return change(data) as Data;
	if (Array.isArray(data)) return data.map((item: unknown) => mapStringsDeep(item, change)) as Data;
	if (!isRecord(data)) return data;
	return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, mapStringsDeep(item, change)])) as Data;
}

export const jsonLine = (value: object): string => `${JSON.stringify(value)}\n`;

/**
 * Strips escape sequences, control characters and bidirectional overrides, so that untrusted text cannot control the
 * terminal that shows it. Line breaks are kept.
 */
export function sanitizeForTerminal(text: string): string {
	return stripVTControlCharacters(text)
		.replaceAll("\t", "   ")
		.replace(/\r\n|[\u2028\u2029]/g, "\n")
		.replace(/[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** Makes text safe for the terminal, collapses it to one line, and truncates it to `length` characters. */
export function oneLine(text: string, length: number): string {
	const start = text.trimStart().slice(0, length * 8);
	return truncateText(sanitizeForTerminal(start).replace(/\s+/g, " ").trim(), length);
}

/** Truncates text to at most `length` characters, ending with an ellipsis if anything was cut. */
export function truncateText(text: string, length: number): string {
	return text.length <= length ? text : `${text.slice(0, codePointBoundary(text, length - 1))}…`;
}

/** The largest index up to `end` at which text can be cut without splitting a UTF-16 surrogate pair. */
export function codePointBoundary(text: string, end: number): number {
	return (text.codePointAt(end - 1) ?? 0) > 0xffff ? end - 1 : end;
}

/** Normalizes an agent name for comparison: "Code Reviewer" and "code_reviewer" both become "code-reviewer". */
export function normalizeAgentName(name: string): string {
	return name
		.normalize("NFC")
		.trim()
		.toLowerCase()
		.replace(/[\s_]+/g, "-");
}

export function pluralize(count: number, noun: string): string {
	return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins the first `most` items of a list with commas, and counts the rest, as in "a, b and 3 more". */
export function joinFirstItems(items: readonly string[], most: number): string {
	const rest = items.length > most ? ` and ${items.length - most} more` : "";
	return items.slice(0, most).join(", ") + rest;
}

export function formatDollars(amount: number): string {
	return `$${amount.toFixed(amount > 0 && amount < 0.005 ? 4 : 2)}`;
}

export function formatBytes(bytes: number): string {
	return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;
}

/** Formats a duration as minutes and seconds, as in "2:05". */
export function formatMinutesSeconds(milliseconds: number): string {
	const seconds = Math.max(0, Math.floor(milliseconds / 1000));
	return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** Formats a duration in words that cannot be taken for a time of day, as in "45 s", "2 min 5 s" or "3 h 10 min". */
export function formatDuration(milliseconds: number): string {
	const seconds = Math.ceil(milliseconds / 1000);
	const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
	const parts = [hours && `${hours} h`, minutes && `${minutes} min`, !hours && seconds % 60 && `${seconds % 60} s`];
	return parts.filter(Boolean).join(" ") || "0 s";
}

/** Formats a time in the local zone, as in "18:30", with seconds if it is near, and with a date if it is not today. */
export function formatClockTime(time: number, now: number = Date.now()): string {
	// The Swedish locale writes dates and times as ISO 8601 does.
	const timeStyle = Math.abs(time - now) < 2 * 60_000 ? "medium" : "short";
	const [day, clock] = new Date(time).toLocaleString("sv", { dateStyle: "short", timeStyle }).split(" ");
	return new Date(time).toDateString() === new Date(now).toDateString() ? `${clock}` : `${day} ${clock}`;
}

export function formatTimeAgo(time: number, now: number = Date.now()): string {
	const minutes = Math.floor((now - time) / 60_000);
	if (minutes < 1) return "just now";
	if (minutes < 60) return `${minutes}m ago`;
	return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / (24 * 60))}d ago`;
}

export function escapeRegExp(text: string): string {
	return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

/** Whether the whole of `text` matches a pattern in which `*` stands for any sequence of characters. */
export function matchesWildcard(pattern: string, text: string): boolean {
	return new RegExp(`^${pattern.split(/\*+/).map(escapeRegExp).join(".*")}$`, "s").test(text);
}

export function parseBoolean(text: string): boolean | undefined {
	if (/^(true|yes|y|on|1)$/i.test(text)) return true;
	return /^(false|no|n|off|0)$/i.test(text) ? false : undefined;
}
