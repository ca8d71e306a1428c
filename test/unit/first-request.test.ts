// When the host may begin to prepare for a call, without holding up the user's first request.
import { channel } from "node:diagnostics_channel";
import { EventEmitter } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { afterFirstRequestIsSent, REQUEST_BODY_SENT_CHANNEL } from "../../src/util/pi-workarounds.ts";

const REQUEST = "before_provider_request";

// A step is one of pi's events, the method of a request whose body has been sent, or milliseconds that pass.
test.for([
	["not while a slow connection opens", [REQUEST, 900], 0],
	["not after a WebSocket's handshake", [REQUEST, "GET", 900], 0],
	["once the body is sent", [REQUEST, 500, "POST", 20], 1],
	["after a second, for a client that says nothing", [REQUEST, 1000], 1],
	["not after a reply that has ended", [REQUEST, "POST", "agent_end", "POST", 5000], 0],
	["not after a shutdown", [REQUEST, "session_shutdown", "POST", 5000], 0],
	["once only", [REQUEST, "agent_end", REQUEST, "POST", "POST", 5000, REQUEST, "POST", 5000], 1],
])("the host prepares %s", ([, steps, times]) => {
	vi.useFakeTimers();
	const [events, work] = [new EventEmitter(), vi.fn()];
	onTestFinished(() => events.emit("session_shutdown") && vi.useRealTimers());
	const on = (name, handler) => events.on(name, handler) && (() => events.off(name, handler));
	afterFirstRequestIsSent({ on }, work);
	for (const step of steps) {
		if (typeof step === "number") vi.advanceTimersByTime(step);
		else if (/^[A-Z]+$/.test(step)) channel(REQUEST_BODY_SENT_CHANNEL).publish({ request: { method: step } });
		else events.emit(step);
	}
	expect(work).toHaveBeenCalledTimes(times);
});
