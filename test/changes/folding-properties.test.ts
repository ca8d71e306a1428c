// The properties of undo and apply, with names that the file system takes for the same.
import { beforeAll, describe } from "vitest";
import { hasFuse, mountFoldingFolder } from "../support/engines.ts";
import { arbitrariesOf, raw, testUndoAndApply } from "../support/properties.ts";
import { withProject } from "../support/recording.ts";

describe.skipIf(!hasFuse())("in a folder that folds case and Unicode form (skipped without FUSE)", () => {
	let mount = null;
	beforeAll(async () => {
		mount = await mountFoldingFolder();
		return mount.stop;
	});
	const names = ["a", "A", raw("\u00e9"), raw("e\u0301")];
	const inProject = (use) => withProject(use, undefined, { project: mount.path, worktree: mount.path });
	testUndoAndApply(arbitrariesOf(names, ["respell"]), inProject);
});
