// Who a request is from, and what they call us, where proxies stand between.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { SetupError } from "../../core/model/errors.js";
import type { WireRequest } from "./message.js";

export type Client = Pick<WireRequest, "address" | "origin">;

export type FindClient = (request: IncomingMessage) => Client;

function toAddress(hop: string): string {
  // An IPv6 address without brackets may end in what looks like a port, so the whole is tried first.
  const address = [hop, hop.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1")].find(
    (text) => isIP(text) !== 0,
  );
  if (address === undefined) return hop;
  return isIP(address) === 6 && ipaddr.isValid(address) ? ipaddr.process(address).toString() : address;
}

/**
 * Gives `X-Forwarded-For` one spelling for each address, before its chain is followed. Some proxies add the port,
 * which is new with each connection and hides a trusted address.
 */
export function dropForwardedPorts(headers: IncomingHttpHeaders): void {
  const forwarded = headers["x-forwarded-for"];
  if (typeof forwarded !== "string") return;
  headers["x-forwarded-for"] = forwarded
    .split(",")
    .map((hop) => toAddress(hop.trim()))
    .join(", ");
}

function checkProxy(network: string): string {
  const [, address = "", bits] = /^([^/]+)(?:\/([1-9]\d*))?$/.exec(network) ?? [];
  const family = isIP(address);
  if (family !== 0 && Number(bits ?? 0) <= (family === 4 ? 32 : 128)) return network;
  throw new SetupError(`The trusted proxy "${network}" is not an address, or a network such as 10.0.0.0/8.`);
}

/** Each proxy appends, so the last entry is that of the one which we trust. */
function lastEntry(value: string | string[] | undefined): string | undefined {
  return typeof value === "string" && value !== ""
    ? value.slice(value.lastIndexOf(",") + 1).trim()
    : undefined;
}

function findPeer({ socket, headers }: IncomingMessage): Client {
  return { address: socket.remoteAddress ?? "", origin: `http://${headers.host ?? ""}` };
}

/** Believes `X-Forwarded-For`, `-Proto` and `-Host` from these addresses or networks, and from no others. */
export async function trustProxies(networks: readonly string[]): Promise<FindClient> {
  if (networks.length === 0) return findPeer;
  const { default: proxyAddr } = await import("@fastify/proxy-addr");
  const trusts = proxyAddr.compile(networks.map(checkProxy));
  return (request) => {
    const { socket, headers } = request;
    dropForwardedPorts(headers);
    if (!trusts(socket.remoteAddress ?? "", 0)) return findPeer(request);
    const protocol = lastEntry(headers["x-forwarded-proto"]) ?? "http";
    const host = lastEntry(headers["x-forwarded-host"]) ?? headers.host ?? "";
    return { address: proxyAddr(request, trusts), origin: `${protocol}://${host}` };
  };
}
