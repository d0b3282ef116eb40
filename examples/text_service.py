"""A classifier of raw text: trained and saved in one process, and served one review at a time in another.

    python examples/text_service.py train imdb/train.jsonl.gz reviews.fastlin
    echo "A warm and funny film" | python examples/text_service.py serve reviews.fastlin

Each line of the data is a JSON object with "text" and "label".
docs/reference.md says where IMDB is published.
"""

import gzip
import json
import sys

from sklearn.pipeline import make_pipeline

import fastlin


def train(data_path: str, model_path: str) -> None:
    with gzip.open(data_path, "rt", encoding="utf-8") as lines:
        reviews = [json.loads(line) for line in lines]
    # TF-IDF of words and pairs. Rows of length 1 have small values, which call for a weak penalty.
    model = make_pipeline(fastlin.TableEncoder(word_ngrams=2), fastlin.LogisticRegression(C=10))
    model.fit([review["text"] for review in reviews], [review["label"] for review in reviews])
    fastlin.save(model, model_path)


def serve(model_path: str) -> None:
    model = fastlin.load(model_path)
    model.predict_proba([""])  # The first call loads the compiled code, which no request should wait for.
    for text in sys.stdin:
        (probabilities,) = model.predict_proba([text])
        answer = {
            "label": model.classes_.tolist()[probabilities.argmax()],
            "probability": probabilities.max(),
        }
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    {"train": train, "serve": serve}[sys.argv[1]](*sys.argv[2:])
