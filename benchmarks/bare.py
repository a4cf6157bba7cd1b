"""The teacher as a plain torch program would run it, with no spaCy: the peer for speed ratios."""

import torch


def word_vectors(encoder, tokenizer, sentences):
    """[sentences, words, width]: the sum of the last four layers, averaged over each word."""
    pieces = tokenizer(
        sentences, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
    ).to(encoder.device)
    layers = encoder(**pieces, output_hidden_states=True).hidden_states
    owners = [[-1 if w is None else w for w in pieces.word_ids(i)] for i in range(len(sentences))]
    words = torch.arange(max(map(len, sentences)))
    merge = (torch.tensor(owners)[:, None, :] == words[None, :, None]).float().to(encoder.device)
    return merge / merge.sum(2, keepdim=True).clamp(min=1) @ sum(layers[-4:]).float()


def score_arcs(network, vectors, sentences):
    """The network's states, its arc scores, and which positions are words."""
    lengths = torch.tensor([len(words) for words in sentences])
    states = network.encode(vectors.float(), vectors[..., :0], lengths)
    is_word = (torch.arange(vectors.shape[1]) < lengths[:, None]).to(vectors.device)
    return states, network.score_arcs(states, is_word), is_word
