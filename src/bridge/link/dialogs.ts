/**
 * Forwards the dialogs that other extensions open in the child to the user, through the host. A child has no UI, so pi
 * would otherwise decline every dialog without asking.
 */
import type { ExtensionAPI, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { QuestionForUser } from "../../protocol/child-messages.ts";
import { oneLine } from "../../util/text.ts";
import type { HostLink } from "./host-link.ts";

type Dialog = Omit<Extract<QuestionForUser, { kind: "dialog" }>, "kind" | "sessionId">;

/**
 * Replaces `ui.confirm`, `ui.select` and `ui.input` in the child with functions that ask the user through the host.
 * @param pauseRecording Wraps the wait for the answer, so that the user's edits meanwhile are not attributed to the
 * run.
 */
export function relayExtensionDialogs(
	pi: ExtensionAPI,
	link: HostLink,
	pauseRecording: <T>(wait: () => Promise<T>) => Promise<T>,
): void {
	const ask = async (
		dialog: Dialog,
		{ signal, timeout }: ExtensionUIDialogOptions = {},
	): Promise<string | undefined> => {
		// A child that was started before its call was complete has no run to ask through, so it waits for its job.
		const { job } = await link.assigned;
		const cancelSignal = AbortSignal.any([signal ?? [], timeout ? AbortSignal.timeout(timeout) : []].flat());
		const { choice, text } = await pauseRecording(() =>
			link.ask({ kind: "dialog", sessionId: job.sessionId, ...dialog }, cancelSignal),
		);
		const summary = oneLine([dialog.title, dialog.detail].filter(Boolean).join(": "), 200);
		if (choice === "nobody")
			link.note(`An extension asked "${summary}", and was declined, as nobody was there to answer.`);
		return text;
	};
	// In JSON mode all extensions share one `ui` object of no-op functions. pi has no API to replace that object, so its
	// methods are overwritten.
	pi.on("session_start", (_event, { ui }) => {
		ui.confirm = async (title, detail, options) =>
			(await ask({ title, detail, choices: ["No", "Yes"] }, options)) === "Yes";
		ui.select = (title, choices, options) => ask({ title, detail: "", choices }, options);
		ui.input = (title, placeholder, options) => ask({ title, detail: placeholder ?? "" }, options);
	});
}
