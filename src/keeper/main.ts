/**
 * The entry of a keeper, which pi's loader runs as an extension. The modules that runs otherwise load on first use are
 * imported here, so that an upgrade in mid-run cannot mix two versions in one keeper.
 */
import "../rules/shell/invocations.ts";
import "../workspace/recording/conclude.ts";
import "../workspace/recording/recorder.ts";
import "../workspace/worktree-workspace.ts";
import { Keeper } from "./keeper.ts";

/** Never resolves, since a compiled pi would go on to print its help. The keeper ends the process itself. */
export default function (): Promise<never> {
	new Keeper();
	return new Promise(() => {});
}
