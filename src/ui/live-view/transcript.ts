/** A run's stored session, drawn with pi's own components and read on as it grows. */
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
import { readFrom } from "../../store/transcript.ts";
import { errorMessage, inert, isRecord } from "../../util/text.ts";
import { subagentRenderers } from "../renderers.ts";

/** Of a longer session, only the end is drawn. */
const MOST_BYTES = 1024 * 1024;

const DEFINITIONS = {
	read: createReadToolDefinition,
	edit: createEditToolDefinition,
	write: createWriteToolDefinition,
	bash: createBashToolDefinition,
	powershell: createPowerShellToolDefinition,
	grep: createGrepToolDefinition,
	find: createFindToolDefinition,
	ls: createLsToolDefinition,
};

export class Transcript extends Container {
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

	readOn(): void {
		if (this.#isUnreadable) return;
		try {
			const { entries, offset, skipped } = readFrom(this.#path, this.#offset, MOST_BYTES);
			this.#offset = offset;
			if (skipped && entries.length > 0)
				this.#addNotice(`Earlier messages are left out. pi --export ${this.#path} shows all.`);
			for (const entry of entries) this.#add(inertDeep(entry) as SessionEntry);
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
		if (name === "subagent") return subagentRenderers;
		return Object.hasOwn(DEFINITIONS, name)
			? (DEFINITIONS[name as keyof typeof DEFINITIONS](this.#cwd) as ToolRenderers)
			: undefined;
	}

	#addUserText(text: string): void {
		this.addChild(new Spacer(1));
		this.addChild(new UserMessageComponent(text));
	}

	#addNotice(text: string): void {
		this.addChild(new Text(inert(text), 1, 1));
	}
}

/** Any string in a child's message may hold escape sequences, tool arguments and details included. */
function inertDeep(value: unknown): unknown {
	if (typeof value === "string") return inert(value);
	if (Array.isArray(value)) return value.map(inertDeep);
	return isRecord(value)
		? Object.fromEntries(Object.entries(value).map(([key, inner]) => [inert(key), inertDeep(inner)]))
		: value;
}
