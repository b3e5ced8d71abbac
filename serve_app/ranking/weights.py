"""The signals that a memory's strength is the weighted sum of. `loadtests.fit_ranking` fits the weights."""

import numpy as np

MATCHES = {
    "meaning": 6.4,
    "keywords": 1.0,
    "exact": 20.0,
    "verbatim": 25.0,
    "words": 3.3,
    "words with the turns before": 3.5,
    "words nearby": 9.3,
    "words that are new here": 2.1,
    "keywords nearby": 0.8,
    "meaning nearby": 3.2,
    "meaning of the session": 3.1,
    "meaning of the question answered": 3.3,
    "keywords of the question answered": 1.0,
    "keywords of the assistant's turns": 6.0,
    "keywords in other scripts": 5.0,
    "feedback": 1.0,
}
"""How well it matches."""
PRIORS = {
    "another speaker": -3.2,
    "second speaker": -1.3,
    "said on the date": 5.4,
    "said on the very day": 2.1,
    "tells of the date": 1.8,
    "tells a time, if asked when": 1.9,
    "has names, if asked for one": 1.2,
    "has a number, if asked for one": 1.1,
    "turn has names": 0.6,
    "turn tells a time": 0.6,
    "turn is about its speaker": 0.3,
    "turn asks": -0.6,
    "turn opens its session": 0.8,
}
"""How likely it is to be wanted, whatever it says."""

SIGNALS = [*MATCHES, *PRIORS]
WEIGHTS = np.array([*MATCHES.values(), *PRIORS.values()], np.float32)
(
    MEANING,
    KEYWORDS,
    EXACT,
    VERBATIM,
    WORDS,
    WORDS_BEFORE,
    WORDS_NEARBY,
    NEW_WORDS,
    KEYWORDS_NEARBY,
    MEANING_NEARBY,
    SESSION_MEANING,
    QUESTION_MEANING,
    QUESTION_KEYWORDS,
    ASIDE_KEYWORDS,
    SCRIPT_KEYWORDS,
    FEEDBACK,
    ANOTHER_SPEAKER,
    SECOND_SPEAKER,
    SAID_ON_DATE,
    SAID_ON_DAY,
    TELLS_OF_DATE,
    TIME_WANTED,
    NAME_WANTED,
    NUMBER_WANTED,
    TURN_NAMES,
    TURN_TIME,
    TURN_SELF,
    TURN_ASKS,
    TURN_OPENS,
    SIGNAL_COUNT,
) = range(len(SIGNALS) + 1)
FIRST_PRIOR = len(MATCHES)
