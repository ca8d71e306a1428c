/** Tells from a provider's error whether waiting will help, and for how long. */

/** A failed request. `status` and `headers` are missing for an error within a stream or over a WebSocket. */
export interface ProviderFailure {
	message: string;
	status?: number;
	headers?: Record<string, string>;
}

/** Errors that come with status 429 or speak of a limit, and that only the account's owner can lift. */
const NEVER_RESETS = [
	/insufficient_quota|credit balance|insufficient (balance|credits|funds)|spend(ing)?.?(limit|cap)|out of budget/,
	// Google gives a model that the plan lacks a limit of zero.
	/limit: 0\b|not available on the .* plan/,
	// OpenAI refuses one request that is larger than a whole minute's tokens.
	/request too large/,
	/workplace_individual_usage_limit|workspace's usage limit/,
];
/** The usage limits of subscriptions: ChatGPT, OpenCode, Z.ai and Google AI Ultra. Their texts may mention billing. */
const USAGE_LIMIT =
	/usage.?limit|"code"\s*:\s*"?1308\b|reached (your monthly|today's) .*(allowance|limit)|allowance reached/;
const BILLING_OR_KEY = /billing|payment|api.?key|unauthori[sz]ed|authenticat|forbidden/;
const RATE_OR_OVERLOAD =
	/^(429|529)\b|rate.?limit|too many requests|resource.?exhausted|throttl|slow.?down|rate increased too quickly|overloaded|server.?busy|currently busy|high demand|at capacity/;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** One part of a duration such as "6m0s", "20ms" or "2 hours 5 minutes". */
const DURATION_PART =
	/(\d+(?:\.\d+)?) ?(ms|milliseconds?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?![a-z])/g;
/** Matches OpenAI's "try again in", Google's "retry in" and `retryDelay`, and "resets in", up to the duration's end. */
const STATED_DELAY = new RegExp(
	String.raw`(?:(?:try again|retry|resets?) (?:in|after) ~?|retrydelay\W+)((?:${DURATION_PART.source}(?:,? and |,? ?))+)`,
);

/**
 * Returns undefined unless the provider refused for rate, usage or overload. `resetsAt` is the time at which the limit
 * ends, if the provider says so.
 */
export function providerLimitOf(failure: ProviderFailure, now: number): { resetsAt?: number } | undefined {
	const { status = 0, headers = {} } = failure;
	const message = failure.message.toLowerCase();
	const isClientError = status >= 400 && status < 500 && status !== 429;
	if (isClientError || NEVER_RESETS.some((pattern) => pattern.test(message))) return undefined;
	const delay = durationMs(STATED_DELAY.exec(message)?.[1]);
	const hasLimitStatus = status === 429 || status === 529 || (status === 503 && "retry-after" in headers);
	// OpenAI's and Google's rate limits also point to billing. Unlike an unpaid bill, they say when to try again.
	const isTransient =
		delay !== undefined || /rate.?limit.?(error|exceeded)/.test(message) || !BILLING_OR_KEY.test(message);
	if (!USAGE_LIMIT.test(message) && !(isTransient && (hasLimitStatus || RATE_OR_OVERLOAD.test(message))))
		return undefined;
	const ofMessage = delay === undefined ? undefined : now + delay;
	return {
		resetsAt: retryAfterOf(headers, now) ?? ofMessage ?? (status === 429 ? quotaResetOf(headers, now) : undefined),
	};
}

function durationMs(text = ""): number | undefined {
	const parts = [...text.matchAll(DURATION_PART)].map(
		([, amount, unit = ""]) => Number(amount) * (UNIT_MS[/^(ms|milli)/.test(unit) ? "ms" : unit.charAt(0)] ?? 0),
	);
	return parts.length > 0 ? parts.reduce((sum, part) => sum + part) : undefined;
}

/** `Retry-After` holds seconds or a date. OpenAI and Anthropic may send milliseconds beside it. */
function retryAfterOf(
	{ "retry-after": after, "retry-after-ms": ms }: Record<string, string>,
	now: number,
): number | undefined {
	const times = [now + Number(ms || undefined), now + 1000 * Number(after || undefined), Date.parse(after ?? "")];
	return times.find(Number.isFinite);
}

/** The latest reset among the quotas that the headers show as used up. */
function quotaResetOf(headers: Record<string, string>, now: number): number | undefined {
	const resets = Object.entries(headers).flatMap(([name, value]) => {
		// A Claude subscription has one quota, whose reset is in epoch seconds.
		if (name === "anthropic-ratelimit-unified-reset")
			return headers["anthropic-ratelimit-unified-status"] === "rejected" ? Number(value) * 1000 : [];
		if (!name.includes("reset") || headers[name.replace("reset", "remaining")] !== "0") return [];
		if (name.startsWith("anthropic-ratelimit-")) return Date.parse(value);
		return name.startsWith("x-ratelimit-reset-") ? now + (durationMs(value) ?? Number.NaN) : [];
	});
	return resets.some(Number.isFinite) ? Math.max(...resets.filter(Number.isFinite)) : undefined;
}
