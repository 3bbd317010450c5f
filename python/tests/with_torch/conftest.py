import pytest
import tokenizers
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", ":", "query", *"abcdefgh"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    with torch.no_grad():
        yield
    torch.set_num_threads(threads)


@pytest.fixture
def make_transformer(tmp_path):
    def make(kind, auto=transformers.AutoModel, **settings):
        config = transformers.AutoConfig.for_model(
            kind, vocab_size=len(WORDS), hidden_size=48, num_attention_heads=3,
            num_hidden_layers=2, intermediate_size=64, hidden_dim=64,
            max_position_embeddings=130, pad_token_id=1, initializer_range=0.15, **settings,
        )  # fmt: skip
        folder = tmp_path / kind
        auto.from_config(config).save_pretrained(folder)
        inner = tokenizers.BertWordPieceTokenizer(
            {word: i for i, word in enumerate(WORDS)}
        )
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizers.Tokenizer.from_str(inner.to_str()),
            cls_token="[CLS]", sep_token="[SEP]", pad_token="[PAD]", model_max_length=120,
            model_input_names=["input_ids", "attention_mask"] + ["token_type_ids"] * (kind == "bert"),
        ).save_pretrained(folder)  # fmt: skip
        return folder

    return make


@pytest.fixture
def make_sentence_transformer(make_transformer, tmp_path):
    def make(kind, pooling="mean", include_prompt=True):
        pool = modules.Pooling(48, pooling, include_prompt=include_prompt)
        model = SentenceTransformer(
            modules=[
                modules.Transformer(str(make_transformer(kind))),
                pool,
                modules.Dense(pool.get_embedding_dimension(), 20),
                modules.Normalize(),
            ],
            prompts={"query": "query: "},
            device="cpu",
        )
        model.save(str(tmp_path / "saved"), create_model_card=False)
        return tmp_path / "saved"

    return make
