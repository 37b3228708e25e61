/** A vitest reporter that fails the run if any test was skipped. */
export default class NoSkips {
  onTestRunEnd(modules) {
    for (const module of modules) {
      for (const test of module.children.allTests("skipped")) {
        console.error(`Skipped, which CI does not allow: ${module.relativeModuleId} > ${test.fullName}`);
        process.exitCode = 1;
      }
    }
  }
}
