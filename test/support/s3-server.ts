// Starts the one S3 server that the tests of a project share. It warms up while other tests run.
import { findS3, startS3 } from "./s3.js";

export default async function setup(project) {
  if (findS3() === undefined) return undefined;
  const server = await startS3();
  project.provide("s3", server.endpoint);
  return server.remove;
}
