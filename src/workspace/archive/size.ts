/** Warns when a project's archive has grown large, since nothing is ever deleted from it unasked. */
import { logDebugError } from "../../util/debug.ts";
import { formatBytes } from "../../util/text.ts";
import type { ChangeArchive } from "./archive.ts";

const WARN_FROM_BYTES = 1e9;

/** Resolves with the note for a run's result, or with none if the archive is small or cannot be measured. */
export async function warnIfArchiveIsLarge({ git }: ChangeArchive): Promise<string[]> {
	const report = await git
		.text(["count-objects", "-v"])
		.catch((error: unknown) => logDebugError("measuring an archive", error));
	const bytes = [...(report ?? "").matchAll(/^size\S*: (\d+)$/gm)].reduce(
		(sum, [, kibibytes]) => sum + Number(kibibytes) * 1024,
		0,
	);
	return bytes < WARN_FROM_BYTES
		? []
		: [
				`Warning: this project's recorded changes take ${formatBytes(bytes)}. The user can free that with /agents prune <days>.`,
			];
}
