// Small encoders with random weights, under the names that Hugging Face uses.

#ifndef NARROWMM_MODELS_RANDOM_ENCODER_H_
#define NARROWMM_MODELS_RANDOM_ENCODER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "narrowmm/testing/random.h"

namespace narrowmm::test {

struct EncoderShape {
  std::string type;  // "bert", "roberta", "distilbert" or "mpnet".
  // A head has 13 values, and a hidden row more than one block to rotate.
  int64_t width = 39;
  int64_t heads = 3;
  int64_t layers = 2;
  int64_t hidden = 150;
  int64_t positions = 130;
  int64_t words = 30;
  int64_t labels = 0;  // Above 0 for a classifier.
};

class RandomEncoder {
 public:
  struct Values {
    int64_t rows;
    int64_t cols;
    std::vector<float> values;
  };

  // Of a layer's parts, in the order of their use.
  enum Part { kQuery, kKey, kValue, kOut, kOutNorm, kUp, kDown, kDownNorm };

  explicit RandomEncoder(EncoderShape shape);

  void Add(const std::string& name, int64_t rows, int64_t cols, float size = 1);
  // Its weight and its bias. One row makes a norm.
  void AddLayer(const std::string& name, int64_t rows, int64_t cols);

  std::string NameOf(int64_t layer, Part part) const;
  // The classifier's two layers.
  std::vector<std::string> ClassifierNames() const;

  std::string Config() const;
  // Of the tensors whose names start with `start`, which is left out.
  std::string Safetensors(const std::string& start = "") const;
  // Writes those two.
  void Save(const std::string& folder) const;

  // Random tokens, which may be the padding token.
  std::vector<int32_t> Tokens(int64_t count);

  const EncoderShape& shape() const { return shape_; }
  const Values& operator[](const std::string& name) const {
    return tensors_.at(name);
  }
  Values& operator[](const std::string& name) { return tensors_.at(name); }

 private:
  EncoderShape shape_;
  Random random_{1};
  std::map<std::string, Values> tensors_;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_MODELS_RANDOM_ENCODER_H_
