/** Lets the person edit a file, in the editor that pi uses for a prompt. */
import { readFileSync, writeFileSync } from "node:fs";
import { type ExtensionContext, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import { decodeText } from "../agents/formats/decode.ts";
import { writing } from "../util/files.ts";
import { inert } from "../util/text.ts";

export async function editFile(ctx: ExtensionContext, path: string): Promise<void> {
	if (await editOutside(ctx, path)) return;
	const before = decodeText(readFileSync(path));
	const after = await ctx.ui.editor(`${inert(path)} (set EDITOR to use your own editor)`, before);
	if (after !== undefined && after.trim() !== before.trim())
		writing(path, () => writeFileSync(path, `${after.trimEnd()}\n`));
}

/** Resolves with whether the editor could be started. */
function editOutside(ctx: ExtensionContext, path: string): Promise<boolean> {
	const settings = SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted: ctx.isProjectTrusted() });
	// pi splits the command in the same way.
	const [program = "", ...words] = settings.getExternalEditorCommand().split(" ");
	return ctx.ui.custom(async (tui, _theme, _keys, done) => {
		tui.stop();
		const { exitCode, signal } = await execa(program, [...words, path], { stdio: "inherit", reject: false });
		tui.start();
		tui.requestRender(true);
		done(exitCode !== undefined || signal !== undefined);
		return { render: () => [], invalidate: () => {} };
	});
}
