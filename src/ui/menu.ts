/** A list in the editor's place, whose rows have keys of their own. */
import { type ExtensionContext, getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { type KeyId, matchesKey, SelectList } from "@earendil-works/pi-tui";
import { firstLines, fit, heading, renderWithin } from "./layout.ts";
import { takeStage } from "./stage.ts";

/** The menu's own rows, and those that pi keeps. */
const RESERVED_ROWS = 14;
const DETAIL_ROWS = 2;

export interface Choice {
	name: string;
	key: KeyId;
	run(): Promise<unknown>;
	/** It changes nothing, so the menu comes back after it. */
	onlyLooks?: boolean;
}

export interface Row {
	label: string;
	description: string;
	/** Shown under the list while the row is selected. */
	detail: string;
	choices(): Choice[];
}

export interface Menu {
	title: string;
	rows: Row[];
	/** Those that work on any row. */
	choices: Choice[];
}

export async function showMenu(ctx: ExtensionContext, menu: Menu, start = 0): Promise<void> {
	const { choice, index } = (await choose(ctx, menu, start)) ?? {};
	await choice?.run();
	if (choice?.onlyLooks) await showMenu(ctx, menu, index);
}

function choose(
	ctx: ExtensionContext,
	{ title, rows, choices }: Menu,
	start: number,
): Promise<{ choice?: Choice; index: number }> {
	return takeStage(ctx, ({ tui, theme, done }) => {
		const items = rows.map(({ label, description }, index) => ({ value: String(index), label, description }));
		const list = new SelectList(items, Math.max(3, tui.terminal.rows - RESERVED_ROWS), getSelectListTheme(), {
			minPrimaryColumnWidth: 12,
			maxPrimaryColumnWidth: 24,
		});
		const index = (): number => Number(list.getSelectedItem()?.value ?? 0);
		const offered = (): Choice[] => rows[index()]?.choices() ?? [];
		const hints = (some: Choice[]): string[] => some.map(({ key, name }) => `${key} ${name}`);
		list.setSelectedIndex(start);
		list.onCancel = () => done({ index: index() });
		return {
			capturesViewportInput: true,
			render(width) {
				const detail = firstLines(rows[index()]?.detail ?? "", width, DETAIL_ROWS);
				return [
					...heading(theme, theme.bold(title), [...hints(choices), "esc close"].join(" · "), width),
					...renderWithin(list, width),
					"",
					...Array.from({ length: DETAIL_ROWS }, (_, row) => theme.fg("muted", detail[row] ?? "")),
					fit(theme.fg("dim", hints(offered()).join(" · ")), width),
				];
			},
			handleInput(data) {
				const choice = [...offered(), ...choices].find(({ key }) => matchesKey(data, key));
				if (choice) done({ choice, index: index() });
				else list.handleInput(data);
				tui.requestRender();
			},
			invalidate: () => list.invalidate(),
		};
	});
}
