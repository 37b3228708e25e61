// Fills office.yaml with a few months of business.
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { sandboxConsole } from "../../support/console.js";
import { fileOf, formOf } from "../../support/uploads.js";

export const OFFICE = readFileSync(new URL("office.yaml", import.meta.url), "utf8");

const NAMES = ["Ada Lindqvist", "Bruno Ferreira", "Chloé Marchand", "Dev Raman", "Elin Haugen", "Farid Aziz"];
const PHOTO = `<svg xmlns="http://www.w3.org/2000/svg" width="160" height="120" onload="document.title='run'">
  <rect width="160" height="120" fill="#bcd"/><path d="M0,120 50,40 85,90 110,60 160,120" fill="#467"/></svg>`;

export async function openOffice() {
  const office = await sandboxConsole(OFFICE);
  const { wire, api } = office;
  const hook = (path, events) => wire.create("/webhooks", { url: `https://inbox.localhost/${path}`, events });
  await hook("warehouse", ["*"]);
  const gone = await hook("books?status=410", ["order.shipped"]);
  const customers: any[] = [];
  for (const [at, name] of NAMES.entries()) {
    const email = `${name.split(" ")[1].toLowerCase()}@example.com`;
    customers.push(
      await wire.create("/customers", { name, email, country: ["NO", "PT", "FR", "DE"][at % 4] }),
    );
  }
  const files = {
    photo: fileOf(PHOTO, "photo.svg", "image/svg+xml"),
    papers: fileOf("<b>Leave it at the door.</b>", "note.html", "text/html"),
  };
  await wire.patch(`/customers/${customers[0].id}`, formOf(files));
  const orders: any[] = [];
  for (let at = 0; at < 28; at++) {
    const fields = {
      customer: customers[at % 5].id,
      total: `${20 + ((at * 137) % 300)}.${at % 2 ? "50" : "00"}`,
      channel: at % 3 ? "web" : "shop",
      placed_at: new Date(Date.UTC(2026, 6, 1 + at * 6, 9 + (at % 8), at * 2)).toISOString(),
      tags: ["gift", "repeat"].slice(at % 3),
    };
    orders.push(await wire.create("/orders", fields));
    if (at % 4 > 0) await wire.post(`/orders/${orders[at].id}/${at % 7 === 0 ? "cancel" : "pay"}`);
  }
  const order = orders[25];
  await wire.post(`/orders/${order.id}/ship`, { tracking: "NO-4471-2290" });
  await wire.delete(`/customers/${customers[5].id}`);
  await wire.create("/_sandbox/tenants/default/people", { email: "owner@example.com", roles: ["admin"] });
  await wire.create("/auth/invitations", { email: "clerk@example.com" });
  await expect.poll(async () => (await api.get("/deliveries?status=pending")).body.data).toEqual([]);
  const [failed] = (await api.get("/deliveries?status=failed")).body.data;
  const pages = {
    overview: "",
    orders: "records/order",
    order: `records/order/${order.id}`,
    customer: `records/customer/${customers[0].id}`,
    trash: "records/customer?trashed=1",
    webhook: `records/$webhook/${gone.id}`,
    members: "records/$member",
    search: "search?q=ada",
    months: "reports/order/by_month",
    buyers: "reports/order/by_customer",
    totals: "reports/order/totals",
    event: `events/${failed.event}`,
    delivery: `deliveries/${failed.id}`,
    api: "api?route=POST+/orders",
    ...Object.fromEntries(
      [
        "actions",
        "events",
        "deliveries",
        "parked",
        "inbox",
        "clock",
        "keys",
        "tenants",
        "people",
        "states",
      ].map((name) => [name, name]),
    ),
  };
  return { ...office, customers, order, pages };
}
