/** The user's own files, in which several runs may work at once. */
import { noteOf } from "../domain/note.ts";
import { shortPath } from "../util/paths.ts";
import { someOf } from "../util/text.ts";
import type { Workspace } from "./workspace.ts";

interface Editor {
	handle: string;
	edited: Set<string>;
	/** Those that were going at some time while this one was. */
	neighbours: Map<string, Set<string>>;
}

export class SharedCheckout {
	readonly #cwd: string;
	readonly #onEdit: (path: string) => void;
	readonly #editors = new Set<Editor>();

	constructor(cwd: string, onEdit: (path: string) => void) {
		this.#cwd = cwd;
		this.#onEdit = onEdit;
	}

	workspaceFor(handle: string): Workspace {
		const editor: Editor = { handle, edited: new Set(), neighbours: new Map() };
		for (const other of this.#editors) {
			editor.neighbours.set(other.handle, other.edited);
			other.neighbours.set(handle, editor.edited);
		}
		this.#editors.add(editor);
		return {
			concludesAfterExit: false,
			prepare: async () => {},
			noteEdit: (path) => {
				editor.edited.add(path);
				this.#onEdit(path);
			},
			conclude: async (files) => {
				this.#editors.delete(editor);
				return { files, notes: this.#overlaps(editor).map((text) => noteOf(text)) };
			},
		};
	}

	#overlaps({ edited, neighbours }: Editor): string[] {
		return [...neighbours].flatMap(([handle, theirs]) => {
			const both = [...edited].filter((path) => theirs.has(path)).map((path) => shortPath(path, this.#cwd));
			return both.length === 0
				? []
				: `Warning: ${handle} ran at the same time and also edited ${someOf(both, 10)}. Check for overwritten changes.`;
		});
	}
}
