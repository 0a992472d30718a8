// Logs calls in Dragoman's capture format, one JSON object to a line. It reads no memory that an argument points to.
//   frida -q -t inf -l trace.js -o hooks.jsonl -f PROGRAM -- ARGUMENTS
"use strict";

const config = CONFIG;
let traced = null;

function log(kind, name, rest) {
  console.log(JSON.stringify({
    ts_utc: new Date().toISOString(), source: "frida-semantic", kind, name, thread_id: Process.getCurrentThreadId(),
    ...rest,
  }));
}

// Pointers differ from run to run, so only small numbers are kept.
function small(value, size) {
  const low = size === 1 ? value.and(0xff).toInt32() : size === 2 ? value.and(0xffff).toInt32() : value.toInt32();
  if (size < Process.pointerSize) return low;
  return Math.abs(low) < 0x10000 && (low < 0 ? value.add(-low) : value.sub(low)).isNull() ? low : "large";
}

function hook(module, { name, rva, thumb, parameters, returns }) {
  const address = module.base.add(rva);
  Interceptor.attach(thumb ? address.or(1) : address, {
    onEnter(args) {
      const fields = Object.fromEntries(parameters.map((size, index) => [`arg${index + 1}`, small(args[index], size)]));
      log("function_enter", name, { rva, fields });
    },
    onLeave(result) {
      log("function_leave", name, { rva, fields: returns ? { return_value: small(result, returns) } : {} });
    },
  });
}

// Offsets from another build would land in the middle of instructions.
function isOurs(module) {
  const isNamed = module.name.toLowerCase() === config.module.toLowerCase();
  if (!config.sha256 || !(isNamed || module.base.equals(Process.mainModule.base))) return isNamed;
  let bytes;
  try {
    bytes = File.readAllBytes(module.path);
  } catch (error) {
    return isNamed; // as for a library inside an archive
  }
  const isSame = Checksum.compute("sha256", bytes) === config.sha256;
  if (isNamed && !isSame) throw new Error(`${module.path} is another build than this script was made for.`);
  return isSame;
}

Process.attachModuleObserver({
  onAdded(module) {
    if (traced || !isOurs(module)) return;
    traced = module;
    log("module_load", "program", { fields: { module_base: module.base, module_size: module.size } });
    for (const target of config.hooks) {
      try {
        hook(module, target);
      } catch (error) {
        log("hook_failed", target.name, { summary: error.message });
      }
    }
  },
});

Process.setExceptionHandler((fault) => {
  log("exception", fault.type, traced ? { address: fault.address } : {});
  Thread.sleep(0.2); // the last lines matter most, and a crash would take them along
  return false;
});
