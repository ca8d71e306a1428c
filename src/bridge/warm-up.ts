import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

export async function warmUp(_ctx: ExtensionContext, _isNeeded: () => boolean): Promise<void> {}
