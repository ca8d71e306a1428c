/** Puts the questions of other extensions in the child to the person. Without this, pi declines each unasked. */
import type { ExtensionAPI, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Question } from "../../protocol/child-messages.ts";
import { oneLine } from "../../util/text.ts";
import type { HostLink } from "./host-link.ts";

type Dialog = Omit<Extract<Question, { kind: "dialog" }>, "kind" | "sessionId">;

/** @param aside Wraps the wait for the person. */
export function relayDialogs(pi: ExtensionAPI, link: HostLink, aside: <T>(wait: () => Promise<T>) => Promise<T>): void {
	const ask = async (
		dialog: Dialog,
		{ signal, timeout }: ExtensionUIDialogOptions = {},
	): Promise<string | undefined> => {
		// A child that started early has nobody to ask until it has its task.
		const { job } = await link.assigned;
		const until = AbortSignal.any([signal ?? [], timeout ? AbortSignal.timeout(timeout) : []].flat());
		const { choice, text } = await aside(() =>
			link.ask({ kind: "dialog", sessionId: job.sessionId, ...dialog }, until),
		);
		const what = oneLine([dialog.title, dialog.detail].filter(Boolean).join(": "), 200);
		if (choice === "nobody")
			link.note(`An extension asked "${what}", and was declined, as nobody was there to answer.`);
		return text;
	};
	// In JSON mode all extensions share one object of functions that do nothing, and pi has no way to give them another.
	pi.on("session_start", (_event, { ui }) => {
		ui.confirm = async (title, detail, options) =>
			(await ask({ title, detail, choices: ["No", "Yes"] }, options)) === "Yes";
		ui.select = (title, choices, options) => ask({ title, detail: "", choices }, options);
		ui.input = (title, placeholder, options) => ask({ title, detail: placeholder ?? "" }, options);
	});
}
