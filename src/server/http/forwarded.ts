import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

function toAddress(hop: string): string {
  // An IPv6 address without brackets may end in what looks like a port, so the whole is tried first.
  const address = [hop, hop.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1")].find(
    (text) => isIP(text) !== 0,
  );
  if (address === undefined) return hop;
  return isIP(address) === 6 && ipaddr.isValid(address) ? ipaddr.process(address).toString() : address;
}

/** `X-Forwarded-For` with one spelling for each address. Some proxies add the port, which is new with each connection. */
export function withBareAddresses(forwarded: string): string {
  return forwarded
    .split(",")
    .map((hop) => toAddress(hop.trim()))
    .join(", ");
}
