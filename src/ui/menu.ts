/** A selectable list that replaces pi's prompt editor, in which each row has its own keyboard shortcuts. */
import { type ExtensionContext, getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { type KeyId, matchesKey, SelectList } from "@earendil-works/pi-tui";
import { renderViewHeading, renderWithinWidth, truncateToColumns, wrapToMaxLines } from "./layout.ts";
import { showTerminalPanel } from "./panel.ts";

/** The terminal rows not available to the menu's list: the menu's header, details and key hints, and pi's own UI. */
const RESERVED_ROWS = 14;
const DETAIL_ROWS = 2;
const REFRESH_MS = 1000;

/** An action that the user triggers with one key in a menu. The menu closes before the action runs. */
export interface MenuAction {
	name: string;
	key: KeyId;
	run(): Promise<unknown>;
	/** Whether the menu opens again after the action, which suits a read-only action such as showing a diff. */
	reopensMenu?: boolean;
}

export interface MenuRow {
	label: string;
	description: string;
	/** Text that is shown under the menu's list while this row is selected. */
	detail: string;
	actions(): MenuAction[];
	/** Builds the row anew, for a row whose subject changes while the menu is open. */
	refreshed?(): MenuRow;
}

export interface Menu {
	title: string;
	rows: MenuRow[];
	/** The menu actions that are available whichever row is selected. */
	globalActions: MenuAction[];
}

/** Shows a menu with the row at index `start` selected, and runs the action that the user picks, if any. */
export async function showMenu(ctx: ExtensionContext, menu: Menu, start = 0): Promise<void> {
	const { action, index } = (await waitForAction(ctx, menu, start)) ?? {};
	await action?.run();
	if (action?.reopensMenu) await showMenu(ctx, menu, index);
}

function waitForAction(
	ctx: ExtensionContext,
	{ title, rows, globalActions }: Menu,
	start: number,
): Promise<{ action?: MenuAction; index: number }> {
	return showTerminalPanel(ctx, ({ tui, theme, done }) => {
		const items = rows.map(({ label, description }, index) => ({ value: String(index), label, description }));
		const list = new SelectList(items, Math.max(3, tui.terminal.rows - RESERVED_ROWS), getSelectListTheme(), {
			minPrimaryColumnWidth: 12,
			maxPrimaryColumnWidth: 24,
		});
		const index = (): number => Number(list.getSelectedItem()?.value ?? 0);
		const rowActions = (): MenuAction[] => rows[index()]?.actions() ?? [];
		const hints = (actions: MenuAction[]): string[] => actions.map(({ key, name }) => `${key} ${name}`);
		const timer = setInterval(() => {
			for (const [at, item] of items.entries()) {
				const row = rows[at]?.refreshed?.();
				if (!row) continue;
				rows[at] = row;
				item.description = row.description;
				tui.requestRender();
			}
		}, REFRESH_MS).unref();
		list.setSelectedIndex(start);
		list.onCancel = () => done({ index: index() });
		return {
			capturesViewportInput: true,
			render(width) {
				const detail = wrapToMaxLines(rows[index()]?.detail ?? "", width, DETAIL_ROWS);
				return [
					...renderViewHeading(theme, theme.bold(title), [...hints(globalActions), "esc close"].join(" · "), width),
					...renderWithinWidth(list, width),
					"",
					...Array.from({ length: DETAIL_ROWS }, (_, row) => theme.fg("muted", detail[row] ?? "")),
					truncateToColumns(theme.fg("dim", hints(rowActions()).join(" · ")), width),
				];
			},
			handleInput(data) {
				const action = [...rowActions(), ...globalActions].find(({ key }) => matchesKey(data, key));
				if (action) done({ action, index: index() });
				else list.handleInput(data);
				tui.requestRender();
			},
			invalidate: () => list.invalidate(),
			dispose: () => clearInterval(timer),
		};
	});
}
