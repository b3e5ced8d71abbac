"""Mem0's default categories, each with a few phrases that mark out its ground."""

FALLBACK = "misc"
STANDARD = {
    "personal_details": ("my name is", "my age and birthday", "where I live, my home address", "my phone and email"),
    "family": (
        "my family",
        "my mother, father and grandparents",
        "my wife or husband",
        "my son and daughter",
        "my sister, brother",
    ),
    "professional_details": ("my job and career", "I work as an engineer at a company", "my manager and colleagues"),
    "sports": ("sports", "playing football, tennis or basketball", "running, swimming and training at the gym"),
    "travel": ("travel", "a trip or vacation abroad", "booking flights and hotels", "visiting a country"),
    "food": ("food", "cooking and recipes", "eating at a restaurant", "coffee, tea and drinks", "a vegetarian diet"),
    "music": ("music", "listening to songs, albums and bands", "playing the guitar or piano", "a concert"),
    "health": ("health", "an illness, pain or allergy", "my doctor and medication", "sleep, stress and therapy"),
    "technology": ("technology", "software and programming", "my laptop, phone and gadgets", "servers and databases"),
    "hobbies": ("my hobbies", "painting, crafts and photography", "gardening, hiking and fishing", "chess and puzzles"),
    "fashion": ("fashion", "the clothes that I wear", "shoes, dresses, jackets and jewellery"),
    "entertainment": ("entertainment", "watching movies and TV shows", "playing video games", "reading novels"),
    "milestones": (
        "a milestone in my life",
        "I graduated",
        "we got married, our anniversary",
        "I bought my first home",
    ),
    "user_preferences": ("my preferences", "I prefer this to that", "how I want you to answer", "my favourite colour"),
}
