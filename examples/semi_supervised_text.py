"""Sort newsgroup posts by topic from a few labels, with and without the help of unlabelled posts.

Needs ``large/newsgroups/posts.jsonl.gz`` under ``$FASTLIN_DATA``.
docs/reference.md says where it is published.
"""

import gzip
import json
import os
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from fastlin import EMClassifier, MultinomialNB

POSTS = "large/newsgroups/posts.jsonl.gz"
HELD_OUT = 4000
UNLABELLED = -1


def main() -> None:
    folder = os.environ.get("FASTLIN_DATA")
    if not (folder and Path(folder, POSTS).exists()):
        print(f"Nothing to do: {POSTS} is not under $FASTLIN_DATA. docs/reference.md names its source.")
        return
    posts = [json.loads(line) for line in gzip.decompress(Path(folder, POSTS).read_bytes()).splitlines()]
    order = np.random.default_rng(0).permutation(len(posts))
    texts = [posts[i]["text"] for i in order]
    topics, y = np.unique([posts[i]["label"] for i in order], return_inverse=True)

    words = TfidfVectorizer(min_df=5, stop_words="english", sublinear_tf=True)
    X_train, X_test = words.fit_transform(texts[HELD_OUT:]), words.transform(texts[:HELD_OUT])
    y_train, y_test = y[HELD_OUT:], y[:HELD_OUT]

    print(f"{len(topics)} topics, {len(y_train)} posts to learn from; accuracy on {HELD_OUT} others")
    print("labels per topic   labelled posts alone   with the unlabelled   steps")
    for per_topic in (2, 5, 20):
        labelled = np.concatenate([np.flatnonzero(y_train == k)[:per_topic] for k in range(len(topics))])
        few_labels = np.full(len(y_train), UNLABELLED)
        few_labels[labelled] = y_train[labelled]

        model = MultinomialNB(alpha=0.01).fit(X_train[labelled], y_train[labelled])
        helped = EMClassifier(model, missing_label=UNLABELLED).fit(X_train, few_labels)
        alone, together = (np.mean(m.predict(X_test) == y_test) for m in (model, helped))
        print(f"{per_topic:16}   {alone:20.1%}   {together:19.1%}   {helped.n_iter_:5}")


if __name__ == "__main__":
    main()
