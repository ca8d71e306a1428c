/** The list that a bare `/agents` opens: this session's runs, and then the agents. */
import { getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { matchesKey, type SelectItem, SelectList } from "@earendil-works/pi-tui";
import { usableAgents } from "../../agents/catalog.ts";
import { sessionCostUsd, workLabels } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { dollars, nameKey, oneLine, plural } from "../../util/text.ts";
import { fit, heading, renderWithin } from "../layout.ts";
import { openViewer } from "../live-view/viewer.ts";
import { notify } from "../notify.ts";
import { type Action, actionsFor, perform } from "../run-actions.ts";

const VISIBLE_ITEMS = 12;

export async function pick(host: Host): Promise<void> {
	const unreadable = host.unreadableRuns();
	if (unreadable.length > 0) notify(host, unreadable.join("\n"), "error");
	const views = host.runs.all();
	const agents = usableAgents(host.catalog());
	const total = views.reduce((sum, view) => sum + (view.parent ? 0 : sessionCostUsd(view)), 0);
	const items: SelectItem[] = [
		...views.map((view) => ({
			value: view.sessionId,
			label: view.handle,
			description: [
				view.elsewhere ? view.activity : view.status,
				dollars(sessionCostUsd(view)),
				...workLabels(view),
				view.description,
			].join(" · "),
		})),
		...agents.map(({ name, description }) => ({
			value: `/agent ${nameKey(name)} `,
			label: `+ ${name}`,
			description: oneLine(description, 200),
		})),
	];
	const title = `${plural(views.length, "run")} · ${dollars(total)} · ${plural(agents.length, "agent")}`;
	const viewOf = (value: string | undefined): (typeof views)[number] | undefined =>
		views.find(({ sessionId }) => sessionId === value);

	const chosen = await host.ctx.ui.custom<{ value?: string; action?: Action }>((tui, theme, _keys, done) => {
		const list = new SelectList(items, VISIBLE_ITEMS, getSelectListTheme(), {
			minPrimaryColumnWidth: 16,
			maxPrimaryColumnWidth: 32,
		});
		const actions = (): Action[] => {
			const view = viewOf(list.getSelectedItem()?.value);
			return view ? actionsFor(host, view) : [];
		};
		list.onSelect = ({ value }) => done({ value });
		list.onCancel = () => done({});
		return {
			capturesViewportInput: true,
			render: (width) => [
				...heading(theme, theme.bold(title), "enter open or start · esc close", width),
				...renderWithin(list, width),
				fit(
					theme.fg(
						"dim",
						actions()
							.map(({ key, name }) => `${key} ${name}`)
							.join(" · "),
					),
					width,
				),
			],
			handleInput(data) {
				const action = actions().find(({ key }) => matchesKey(data, key));
				if (action) done({ value: list.getSelectedItem()?.value, action });
				else list.handleInput(data);
				tui.requestRender();
			},
			invalidate: () => list.invalidate(),
		};
	});
	const view = viewOf(chosen?.value);
	if (view) await (chosen.action ? perform(host, view, chosen.action) : openViewer(host, view.sessionId));
	else if (chosen?.value) host.ctx.ui.setEditorText(chosen.value);
}
