import { beforeEach, expect, inject, onTestFinished } from "vitest";
import { runSql } from "./database.js";
import { startS3Proxy } from "./s3-proxy.js";
import { openPlace, S3_ENV, S3_MISSING } from "./s3.js";
import { serve } from "./service.js";
import { bytesOf, fileOf, formOf, sha256 } from "./uploads.js";

declare module "vitest" {
  interface ProvidedContext {
    /** The shared server's URL, in the projects "slow" and "postgres". */
    s3?: string;
  }
}

export const PART = 5 * 1024 * 1024;
export const BYTES = bytesOf(2 * PART + 1000);
export const [SMALL, LARGE] = [BYTES.subarray(0, 300_000), BYTES.subarray(0, PART + 1000)];
export const DOCS = "ninefold: 1\nauth: none\nresources: { doc: { fields: { body: { type: file } } } }\n";

/** Skips the tests of a file without SeaweedFS. */
export const useS3 = () => beforeEach(({ skip }) => skip(inject("s3") === undefined, S3_MISSING));

/** An empty place in a bucket, behind a proxy. Its `options` are for `serve`. */
export async function newBucket() {
  const endpoint = inject("s3") as string;
  const [place, proxy] = [await openPlace(endpoint), await startS3Proxy(endpoint)];
  onTestFinished(() => {
    proxy.close();
    expect(proxy.unmeasured).toEqual([]);
  });
  return { ...place, proxy, options: { files: place.through(proxy.url), env: S3_ENV } };
}

export async function serveBucket(spec = DOCS) {
  const bucket = await newBucket();
  const served = await serve(spec, bucket.options);
  const upload = (bytes) => served.api.post("/docs", formOf({ body: fileOf(bytes) }));
  const pathOf = async (bytes) => `/docs/${(await upload(bytes)).body.id}`;
  /** A row of the ledger goes last, so the sweep has ended once there is none. */
  async function expectNothingKept() {
    await expect.poll(() => runSql(served.db, "SELECT key FROM nf_file")).toEqual([]);
    expect([await bucket.list(), await served.api.all("/docs")]).toEqual([[], []]);
  }
  return { ...bucket, ...served, upload, pathOf, expectNothingKept };
}

export const hashAt = async (api, path) => sha256((await api.get(`${path}/body`)).bytes);
