"""Learning: gradients, variants, encoder families, saving and loading."""

import numpy
import pytest
import safetensors.torch
import spacy
import torch
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Adam

from spacy_tbap.errors import InputError
from spacy_tbap.teacher.confidence import fit_scaling, probability
from spacy_tbap.teacher.optimizer import update_weights
from spacy_tbap.teacher.registry import ud_score
from spacy_tbap.teacher.transformer import split_words
from spacy_tbap.treebank.docs import TAG_ATTRS, copy_attrs

from .encoders import FAMILIES, make_encoder
from .helpers import arcs, assert_trees, examples_of, fit, make_teacher, run, sample

ENCODER = "components.transformer.model."
PARSER = "components.tbap_parser.model."


def shim(nlp):
    return nlp.get_pipe("transformer").model.shims[0]


def test_overfits_and_parses_the_same_after_loading(teacher, teacher_folder):
    loaded = spacy.load(teacher_folder)
    from_bytes = spacy.util.load_model_from_config(teacher.config).from_bytes(teacher.to_bytes())
    for nlp in (teacher, loaded, from_bytes):
        for example in examples_of(nlp, sample("train", 8)):
            assert arcs(nlp(example.predicted)) == arcs(example.reference)
        for sentence in sample("dev.conllu", 10):
            assert arcs(nlp(sentence.text)) == arcs(teacher(sentence.text))


def test_saved_weights_are_safetensors(teacher_folder):
    assert "embeddings.word_embeddings.weight" in safetensors.torch.load_file(
        teacher_folder / "transformer/model"
    )
    saved = spacy.util.srsly.read_msgpack(teacher_folder / "tbap_parser/model")
    weights = spacy.util.srsly.msgpack_loads(saved["shims"][0][0])["weights"]
    assert "arc_biaffine.weight" in safetensors.torch.load(weights)


def test_saved_weights_are_as_readable_as_the_other_files(teacher_folder):
    weights, config = (teacher_folder / name for name in ("transformer/model", "config.cfg"))
    assert weights.stat().st_mode == config.stat().st_mode


def test_missing_arc_costs_the_other_docs_nothing():
    vocab = spacy.blank("es").vocab
    whole, partial = (
        Doc(vocab, words=["Ana", "come", "pan"], heads=[1, 1, 1], deps=[first, "ROOT", "obj"])
        for first in ("nsubj", "")
    )
    assert ud_score([Example(whole, partial), Example(whole, whole)])["dep_las"] == 1
    assert ud_score([])["dep_las"] is None


def test_gradient_reaches_all_four_summed_layers(encoder):
    """Each layer must get the sum's gradient directly, not only through the layers above it."""
    nlp = make_teacher(encoder, **{ENCODER + "precision": "float32"})
    for module in shim(nlp)._model.modules():
        module.threshold = 0  # no dropout
    examples = examples_of(nlp, sample("train", 1))
    fit(nlp, examples, 2)  # the scorers start at zero, where no gradient passes them
    model = shim(nlp)._model
    outputs, inputs = [], []

    def cut_from_layer_below(layer, arguments):
        inputs.append(arguments[0].detach())
        return (inputs[-1], *arguments[1:])

    def keep(layer, arguments, output):
        output.retain_grad()
        outputs.append(output)

    for layer in model.encoder.layer:
        layer.register_forward_pre_hook(cut_from_layer_below)
        layer.register_forward_hook(keep)
    nlp.update(examples, sgd=False)
    assert len(outputs) == 4
    assert outputs[-1].grad.abs().sum() > 0
    for output in outputs:
        torch.testing.assert_close(output.grad, outputs[-1].grad)


def test_optimizer_matches_torch():
    torch.manual_seed(0)
    ours, theirs, inputs = torch.nn.Linear(4, 3), torch.nn.Linear(4, 3), torch.randn(5, 4)
    theirs.load_state_dict(ours.state_dict())
    thinc = Adam(0.01, L2=0.1, grad_clip=0.5)
    reference = torch.optim.AdamW(theirs.parameters(), lr=0.005, weight_decay=0.1)
    for step in range(1, 5):
        for model in (ours, theirs):
            (model(inputs).pow(2).sum() * step).backward()
        update_weights(ours, ours, thinc, owner=1, learn_rate_factor=0.5)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.weight, theirs.weight)


@pytest.mark.parametrize("family", FAMILIES)
def test_encoder_family_learns_and_reloads(family, tmp_path):
    nlp = make_teacher(make_encoder(family, tmp_path / "encoder"))
    examples = examples_of(nlp, sample("train", 2))
    assert fit(nlp, examples, 1)["tbap_parser"] > 2 * fit(nlp, examples, 40)["tbap_parser"]
    nlp.to_disk(tmp_path / "teacher")
    (tmp_path / "encoder").rename(tmp_path / "gone")
    text = "Dárselo </s> al [SEP] niño \u200b 😀 " + "de la casa " * 60 + "."
    doc = spacy.load(tmp_path / "teacher")(text)
    assert_trees(doc)
    assert arcs(doc) == arcs(nlp(text))
    pieces = split_words(shim(nlp).tokenizer, {"casa", "cosa"})
    assert pieces["casa"] != pieces["cosa"]


@pytest.mark.parametrize(
    "overrides",
    [
        {PARSER + "tok2vec.pooling.@layers": "reduce_max.v1"},
        {PARSER + "tok2vec.pooling.@layers": "reduce_first.v1"},
        {PARSER + "distance": False, PARSER + "lstm_depth": 2},
        {ENCODER + "precision": "float32", ENCODER + "freeze_embeddings": False},
        {ENCODER + "precision": "bfloat16"},
    ],
)
def test_variant_learns(encoder, overrides):
    nlp = make_teacher(encoder, **overrides)
    examples = examples_of(nlp, sample("train", 2))
    before = shim(nlp)._model.encoder.layer[0].output.dense.weight.clone()
    assert fit(nlp, examples, 1)["tbap_parser"] > 2 * fit(nlp, examples, 40)["tbap_parser"]
    assert not torch.equal(before, shim(nlp)._model.encoder.layer[0].output.dense.weight)
    assert_trees(nlp("\n Uno \u200b dos.\n"))


def test_frozen_encoder_has_no_backward_pass(encoder):
    nlp = make_teacher(encoder, **{ENCODER + "frozen": True})
    examples = examples_of(nlp, sample("train", 2))
    before = shim(nlp).to_bytes()
    assert fit(nlp, examples, 1)["tbap_parser"] > 2 * fit(nlp, examples, 60)["tbap_parser"]
    assert not shim(nlp).encode([[5, 6]], is_train=True).requires_grad
    assert shim(nlp).to_bytes() == before


@pytest.mark.parametrize("tag,attr", list(zip(["upos", "xpos", "morph", "lemma"], TAG_ATTRS)))
def test_tag_feature_is_read(encoder, tag, attr):
    """The two examples differ only in their tags."""
    nlp = make_teacher(encoder, **{PARSER + "tags": [tag]})
    name = {"upos": "pos", "xpos": "tags", "morph": "morphs", "lemma": "lemmas"}[tag]
    values = ["Number=Sing", "Number=Plur"] if tag == "morph" else ["NOUN", "VERB"]
    golds = [
        Doc(nlp.vocab, ["a", "a"], heads=[1, 1], deps=["nsubj", "ROOT"], **{name: values}),
        Doc(nlp.vocab, ["a", "a"], heads=[0, 0], deps=["ROOT", "obj"], **{name: values[::-1]}),
    ]
    fit(nlp, [Example(copy_attrs(gold, [attr]), gold) for gold in golds], 40)
    assert [arcs(nlp(copy_attrs(gold, [attr]))) for gold in golds] == list(map(arcs, golds))
    with pytest.raises(InputError, match="run a tagger"):
        nlp("a a")


def test_shares_a_tok2vec_with_another_listener():
    nlp = spacy.blank("es")
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": 96, "upstream": "*"}
    nlp.add_pipe("tok2vec")
    nlp.add_pipe("tbap_parser", config={"model": {"tok2vec": listener, "dropout": 0.0}})
    nlp.add_pipe("morphologizer", config={"model": {"tok2vec": listener}})
    examples = examples_of(nlp, sample("train", 3))
    nlp.initialize(lambda: examples)
    fit(nlp, examples, 40, rate=0.001)
    scores = nlp.evaluate(examples)
    assert scores["dep_las"] == scores["pos_acc"] == 1


def test_shares_the_transformer_with_another_listener(encoder):
    nlp = make_teacher(encoder)
    listener = nlp.config["components"]["tbap_parser"]["model"]["tok2vec"]
    nlp.add_pipe("morphologizer", before="doc_cleaner", config={"model": {"tok2vec": listener}})
    examples = examples_of(nlp, sample("train", 2))
    nlp.get_pipe("morphologizer").initialize(lambda: examples, nlp=nlp)
    fit(nlp, examples, 120)
    scores = nlp.evaluate(examples)
    assert scores["dep_las"] == scores["pos_acc"] == 1


def test_missing_head_gives_no_loss(encoder):
    nlp = make_teacher(encoder)

    def loss(heads, deps):
        gold = Doc(nlp.vocab, ["a", "b", "c"], heads=heads, deps=deps)
        examples = [
            Example(copy_attrs(gold, []), gold),
            Example(nlp.make_doc(""), nlp.make_doc("")),
        ]
        return nlp.update(examples, sgd=False)["tbap_parser"]

    assert loss([None] * 3, [None] * 3) == 0
    # Untrained scores are uniform. Only the root counts, and it has no label to learn.
    assert loss([None, 1, None], [None, "ROOT", None]) == pytest.approx(numpy.log(3))
    assert loss([1, 1, None], ["obj", "ROOT", None]) > numpy.log(3) + 1


def test_other_treebanks_labels_are_never_given():
    nlp = spacy.blank("es")
    parser = nlp.add_pipe("tbap_parser")
    gold = Doc(nlp.vocab, list("abcd"), heads=[1] * 4, deps=["nsubj:pass", "ROOT", "clf", "obj"])
    examples = [Example(copy_attrs(gold, []), gold)]
    parser.initialize(
        lambda: examples,
        output_labels=["ROOT", "nsubj", "obj"],
        labels=["nsubj", "nsubj:pass", "clf", "obj"],
    )
    fit(nlp, examples, 40)
    labels = [token.dep_ for token in nlp("a b c d")]
    assert labels[0] == "nsubj" and labels[2] in ("nsubj", "obj") and labels[3] == "obj"


def test_scaling_recovers_true_probabilities():
    rng = numpy.random.default_rng(0)
    log_odds = rng.normal(8, 6, 20_000)
    is_right = rng.random(20_000) < probability(log_odds, (0.4, -1.0))
    assert fit_scaling(log_odds, is_right) == pytest.approx((0.4, -1.0), abs=0.1)


def test_calibration_cures_overconfidence(teacher_folder, tmp_path):
    nlp = spacy.load(teacher_folder)
    examples = examples_of(nlp, sample("dev.conllu"))

    def overconfidence(nlp):
        tokens = [pair for eg in examples for pair in zip(nlp(eg.predicted.copy()), eg.reference)]
        right = [(a.head.i, a.dep_) == (b.head.i, b.dep_) for a, b in tokens]
        return numpy.mean([token._.dep_confidence for token, _ in tokens]) - numpy.mean(right)

    assert overconfidence(nlp) > 0.2
    nlp.get_pipe("tbap_parser").calibrate(examples, nlp=nlp)
    nlp.to_disk(tmp_path)
    assert abs(overconfidence(spacy.load(tmp_path))) < 0.03
    sentence = next(nlp("El perro come.").sents)
    assert sentence._.dep_confidence == pytest.approx(
        numpy.mean([token._.dep_confidence for token in sentence])
    )


def test_entry_point_needs_no_import_and_stays_light(tmp_path):
    script = (
        "import sys, spacy; nlp = spacy.blank('es');"
        "assert 'spacy_tbap.teacher.registry' in sys.modules;"
        "assert 'spacy_tbap.teacher.model' not in sys.modules;"
        "print(nlp.add_pipe('tbap_parser').name)"
    )
    assert run("-c", script, cwd=tmp_path).stdout.strip() == "tbap_parser"


def test_encoder_with_missing_weights_is_refused(tmp_path):
    file = make_encoder("bert", tmp_path) / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    del weights["encoder.layer.1.output.dense.weight"]
    safetensors.torch.save_file(weights, file)
    with pytest.raises(InputError, match=r"no weights for encoder\.layer\.1"):
        make_teacher(tmp_path)
