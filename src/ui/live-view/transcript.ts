/** Renders a subagent's stored transcript with pi's own message components, and follows the file as it grows. */
import { contentText } from "@earendil-works/pi-ai";
import {
	AssistantMessageComponent,
	createBashToolDefinition,
	createEditToolDefinition,
	createFindToolDefinition,
	createGrepToolDefinition,
	createLsToolDefinition,
	createPowerShellToolDefinition,
	createReadToolDefinition,
	createWriteToolDefinition,
	type SessionEntry,
	ToolExecutionComponent,
	type ToolRenderers,
	UserMessageComponent,
} from "@earendil-works/pi-coding-agent";
import { Container, Spacer, Text, type TUI } from "@earendil-works/pi-tui";
import { transcriptPath } from "../../store/locations.ts";
import { readTranscriptFrom } from "../../store/transcript.ts";
import { errorMessage, isRecord, sanitizeForTerminal } from "../../util/text.ts";
import { subagentToolRenderers } from "../renderers.ts";

/** The most bytes of a transcript to read at once. If more are unread, only the last messages are shown. */
const MAX_READ_BYTES = 1024 * 1024;

const BUILT_IN_TOOL_FACTORIES = {
	read: createReadToolDefinition,
	edit: createEditToolDefinition,
	write: createWriteToolDefinition,
	bash: createBashToolDefinition,
	powershell: createPowerShellToolDefinition,
	grep: createGrepToolDefinition,
	find: createFindToolDefinition,
	ls: createLsToolDefinition,
};

export class TranscriptComponent extends Container {
	readonly #path: string;
	readonly #tui: TUI;
	readonly #cwd: string;
	readonly #tools = new Map<string, ToolExecutionComponent>();
	#offset = 0;
	#isExpanded = false;
	#isUnreadable = false;

	constructor(sessionId: string, tui: TUI, cwd: string) {
		super();
		this.#path = transcriptPath(sessionId);
		this.#tui = tui;
		this.#cwd = cwd;
	}

	/** Adds the entries that were appended to the transcript file since the last read. */
	readNewEntries(): void {
		if (this.#isUnreadable) return;
		try {
			const { entries, offset, skipped } = readTranscriptFrom(this.#path, this.#offset, MAX_READ_BYTES);
			this.#offset = offset;
			if (skipped && entries.length > 0)
				this.#addNotice(`Earlier messages are left out. pi --export ${this.#path} shows all.`);
			for (const entry of entries) this.#add(sanitizeDeep(entry) as SessionEntry);
		} catch (error) {
			this.#isUnreadable = true;
			this.#addNotice(`The transcript cannot be read: ${errorMessage(error)}`);
		}
	}

	toggleExpanded(): void {
		this.#isExpanded = !this.#isExpanded;
		for (const tool of this.#tools.values()) tool.setExpanded(this.#isExpanded);
	}

	#add(entry: SessionEntry): void {
		if (entry.type === "compaction") this.#addNotice("The conversation was compacted here.");
		if (entry.type === "custom_message" && entry.display) this.#addUserText(contentText(entry.content));
		if (entry.type !== "message") return;
		const { message } = entry;
		if (message.role === "user") this.#addUserText(contentText(message.content));
		if (message.role === "toolResult") this.#tools.get(message.toolCallId)?.updateResult(message);
		if (message.role !== "assistant") return;
		this.addChild(new AssistantMessageComponent(message));
		for (const block of message.content) {
			if (block.type !== "toolCall") continue;
			const tool = new ToolExecutionComponent(
				block.name,
				block.id,
				block.arguments,
				{ showImages: false },
				this.#renderers(block.name),
				this.#tui,
				this.#cwd,
			);
			tool.setExpanded(this.#isExpanded);
			this.#tools.set(block.id, tool);
			this.addChild(tool);
		}
	}

	#renderers(name: string): ToolRenderers | undefined {
		if (name === "subagent") return subagentToolRenderers;
		return Object.hasOwn(BUILT_IN_TOOL_FACTORIES, name)
			? (BUILT_IN_TOOL_FACTORIES[name as keyof typeof BUILT_IN_TOOL_FACTORIES](this.#cwd) as ToolRenderers)
			: undefined;
	}

	#addUserText(text: string): void {
		this.addChild(new Spacer(1));
		this.addChild(new UserMessageComponent(text));
	}

	#addNotice(text: string): void {
		this.addChild(new Text(sanitizeForTerminal(text), 1, 1));
	}
}

/**
 * Strips terminal escape sequences from every string in a transcript entry, object keys included. Any text from a child
 * may contain them, even tool arguments and result details.
 */
function sanitizeDeep(value: unknown): unknown {
	if (typeof value === "string") return sanitizeForTerminal(value);
	if (Array.isArray(value)) return value.map(sanitizeDeep);
	return isRecord(value)
		? Object.fromEntries(Object.entries(value).map(([key, inner]) => [sanitizeForTerminal(key), sanitizeDeep(inner)]))
		: value;
}
