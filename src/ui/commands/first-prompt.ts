/** The prompt that pi was started with. pi joins piped input, files and the first argument with nothing between them. */
import { hostArguments } from "../../launch/host-command.ts";

export interface FirstPrompt {
	/** All of the arguments. pi would send each as a prompt of its own. */
	words: string[];
	/** Piped input and `@files`. */
	material: string;
}

export function splitFirstPrompt(text: string): FirstPrompt {
	const { messages, fileArgs } = hostArguments();
	const [first = "", ...rest] = messages;
	// An earlier extension may have rewritten it.
	if (!text.endsWith(first)) return { words: [text, ...rest], material: "" };
	const material = text.slice(0, text.length - first.length);
	return {
		words: messages,
		material: fileArgs.length > 0 ? material.replace(/(?<=.)<file name="/, "\n\n$&") : material,
	};
}

/** For a pi with a UI, which has no piped input. */
export function hasFirstPrompt(): boolean {
	const { messages, fileArgs, mode } = hostArguments();
	return mode !== "rpc" && (messages.some(Boolean) || fileArgs.length > 0);
}
