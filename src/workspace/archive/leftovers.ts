/** Deletes the temporary files that a killed pi or git process has left in a change archive. */
import { readdirSync, rmSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { statSignatureOf } from "../git/raw-paths.ts";
import { ARCHIVE_TEMP_FOLDER_PREFIX, type ChangeArchive } from "./archive.ts";
import { findLiveOwnerPid } from "./holders.ts";

/** How long a temporary file must stay unchanged to count as abandoned. */
const QUIET_MS = 300;

/**
 * Deletes git's unfinished objects and packs, and the scratch folders of dead processes. Some git commands store
 * objects without the archive's lock, so a file is deleted only if nothing is writing to it.
 */
export function removeArchiveLeftovers(archive: ChangeArchive): Promise<void> {
	const { directory } = archive;
	const objects = join(directory, "objects");
	const signatureOf = (path: string): string => statSignatureOf(statSync(path, { throwIfNoEntry: false }));
	return archive.withLock(async () => {
		const unfinished = (await readdir(objects, { recursive: true })).filter((name) =>
			basename(name).startsWith("tmp_"),
		);
		const scratch = readdirSync(directory).filter((name) => name.startsWith(ARCHIVE_TEMP_FOLDER_PREFIX));
		const paths = [
			...unfinished.map((name) => join(objects, name)),
			...scratch.map((name) => join(directory, name)).filter((path) => !findLiveOwnerPid(path)),
		];
		const signatures = paths.map(signatureOf);
		if (paths.length > 0) await delay(QUIET_MS);
		for (const [index, path] of paths.entries())
			if (signatureOf(path) === signatures[index]) rmSync(path, { recursive: true, force: true });
	});
}
