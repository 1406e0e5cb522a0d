#include "flopcast/commands/command.hpp"
#include "flopcast/commands/python_bridge.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/report/import_report.hpp"

namespace flopcast {
namespace {

Document run(const Arguments& arguments) {
  const std::optional<std::string> output = arguments.text("output");
  const std::optional<std::string> weights = arguments.text("weights");
  if (output && !output->ends_with(".hlo")) refuse("--output {} must end in .hlo", *output);
  if (weights && !weights->ends_with(".npz")) refuse("--weights {} must end in .npz", *weights);
  const bool train = arguments.flag("train");
  if (!train && (arguments.has("optimizer") || arguments.flag("recompute"))) {
    refuse("--optimizer and --recompute describe a training step, so they need --train");
  }
  const std::string optimizer = arguments.text("optimizer").value_or("adamw");
  const Value reply = ask_python(
      "import", Value::object({{"model", arguments.text("model")},
                               {"output", output},
                               {"weights", weights},
                               {"batch", arguments.count("batch").value_or(1)},
                               {"input", arguments.text("input")},
                               {"text_tokens", arguments.count("text-tokens")},
                               {"train", train},
                               {"optimizer", optimizer == "none" ? Value() : Value(optimizer)},
                               {"recompute", arguments.flag("recompute")},
                               {"dtype", arguments.text("dtype").value_or("fp32")},
                               {"attention", arguments.text("attention").value_or("fused")},
                               {"model_class", arguments.text("class")},
                               {"part", arguments.text("part")}}));
  return import_report(read_program_file(reply.at("file").text()), weights);
}

}  // namespace

Command import_command() {
  using enum Option::Kind;
  return {"import",
          "Turn a transformers, diffusers or timm model into a program",
          "flopcast import resnet50 --batch 256 --train --output resnet50.hlo",
          {{"model", "MODEL",
            "A built-in or timm name, torchvision/NAME, a Hugging Face id, or a config", positional,
            true},
           {"output", "FILE", "The program to write (the model's name, with .hlo)"},
           {"batch", "N", "Samples a run (1)"},
           {"input", "SIZE", "One sample: tokens (512) or pixels (3x224x224, 3x49x480x720)"},
           {"text-tokens", "N", "The length of a prompt, or of a decoder's text"},
           {"train", "", "A whole training step instead of the forward pass", flag},
           {"optimizer", "NAME", "With --train: adamw (the default), sgd or none"},
           {"recompute", "", "With --train: the library's gradient checkpointing", flag},
           {"dtype", "FORMAT", "Of the weights: fp32 (the default), bf16 or fp16"},
           {"attention", "KIND", "fused (the default) or eager"},
           {"class", "NAME", "A class of transformers, such as AutoModel; for a VAE, encoder"},
           {"part", "NAME", "A folder of a diffusion pipeline, such as vae (its denoiser)"},
           {"weights", "FILE", "Download the real weights too, and write them here (.npz)"}},
          run};
}

}  // namespace flopcast
