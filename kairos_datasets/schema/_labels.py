"""The domains, categories and scenarios of the Kairos paper (Ming et al., arXiv:2609.08755). Slugs are ours."""

# Domains are lettered A to L and categories numbered from 1, in this order. Scenarios are separated by ";".
LABELS: dict[tuple[str, str], dict[str, str]] = {
    ("sports", "Sports"): {
        "Ball Games": "Basketball; Soccer/Football; Volleyball; Baseball; American Football; Golf; Snooker; Bowling",
        "Racket Sports": "Tennis; Badminton; Table Tennis",
        "Water & Ice Sports": (
            "Swimming; Diving; Water Polo; Ice Hockey; Curling; Figure Skating; Speed Skating; Short Track"
        ),
        "Athletics": (
            "Racing; Relay Race; Marathon; Long Jump; High Jump; Hurdles; Pole Vault; Shot Put; Discus Throw; "
            "Javelin Throw; Hammer Throw"
        ),
        "Gymnastics": "Artistic Gymnastics; Trampoline",
        "Combat Sports": "Boxing; Wrestling; Judo; Taekwondo; Karate; MMA; WWE; Kickboxing; Wushu; Fencing; Sumo",
        "Racing Sports & Equestrian": (
            "Formula 1; Rally Racing; Off-road Racing; Motorcycle Racing; Horse Racing; Equestrian"
        ),
        "Extreme Sports": (
            "Skateboarding; BMX; Parkour; Surfing; Alpine Skiing; Snowboarding; Rock Climbing; Bouldering; "
            "Skydiving; Bungee Jumping; Scuba Diving"
        ),
    },
    ("gaming", "Gaming"): {
        "Video Games": (
            "First-Person Shooter; MOBA; VR Games; Soulslike; Roguelike; Sandbox Games; Racing Simulation; "
            "Sports Simulation; Horror Games; Puzzle Games"
        ),
        "Board & Strategy Games": "Go; Chess; Chinese Chess; Gomoku; Mahjong; Poker; Bridge",
    },
    ("egocentric", "Ego-Centric & Daily Life"): {
        "Household Activities": (
            "Cooking; Washing Dishes; Folding Laundry; Ironing Clothes; Vacuuming; Assembling Furniture; "
            "Fixing Furniture; Cleaning; Child Care"
        ),
        "Daily Skills": (
            "Typing; Handwriting; Tool Using; Equipment Operation; Playing Instruments; Conversation; Studying; "
            "Teaching; First Aid; Car Repair; Tire Change"
        ),
        "Personal Care": "Hand Washing; Makeup; Skincare; Taking Medicine; Rehabilitation",
        "Outdoor Activities": "Gardening; Agricultural Labor; Tourism",
    },
    ("vlogs", "Vlogs & Ceremonies"): {
        "Vlogs": "Daily Vlogs; Travel Vlogs; Walking Vlogs; Running Vlogs; Riding Vlogs; Shopping Vlogs; Gym Vlogs",
        "Ceremonies": "Wedding Ceremony; Birthday Party",
    },
    ("arts", "Arts & Crafts"): {
        "Visual Arts": "Pencil Sketching; Oil Painting; Watercolor Painting; Calligraphy",
        "Handcraft": (
            "Pottery; Origami; Paper Cutting; Embroidery; Knitting; Woodworking; Sculpting; Jewelry Making; "
            "Glass Blowing; Leather Crafting; 3D Printing"
        ),
    },
    ("media", "Media & Entertainment"): {
        "Drama Genres": "Medical; Legal; Crime; Domestic; School; Xianxia; Spy; Office",
        "Shows & Performance": "Talk Show; Stand-up Comedy; Magic; Street Performance; Circus; Acrobatics; Concert",
        "News & Documentary": "News Broadcast; Documentary",
        "Musical & Opera": "Musical; Opera",
        "Animation": "Animated Films; Animated Series",
    },
    ("safety", "Public Safety"): {
        "Driving": "Urban Driving; Highway Driving",
        "Surveillance": "Traffic Surveillance; Public Space Monitoring; Home Security",
    },
    ("embodied", "Embodied AI"): {
        "Embodied Interaction": "Manipulation; Tool Use; Navigation; Human-Robot Interaction; Dexterous Manipulation",
    },
    ("drones", "Drones & Remote Sensing"): {
        "Aerial Video": "Aerial Footage; Survey Flights",
        "Satellite Video": "Satellite Video; Time-lapse Observation",
    },
    ("aigc", "AIGC-related Content"): {
        "Generated Content": "Text-to-Video Samples; AI Stylized Animation; Deepfake",
        "Artifacts & Consistency": (
            "Compression Artifacts; Moiré; AI Motion Glitch; Frame Interpolation Artifacts; Temporal Consistency Issues"
        ),
    },
    ("formal", "Formal Communication"): {
        "Academic": (
            "Conference Presentation; Plenary Speech; Poster Presentation; Job Talk; Seminar; Group Meeting; "
            "Dissertation Defense; TED-style Talk; Lecture"
        ),
        "Business": "Investor Pitch; Product Launch; Board Meeting; Contract Negotiation",
        "Politics": (
            "Stump Speech; Acceptance Speech; State of the Union; Press Conference; Legislative Debate; "
            "Diplomatic Negotiation; Parliamentary Session"
        ),
    },
    ("computer", "Computer Use"): {
        "Software Tutorial": "Word; Excel; PowerPoint; PhotoShop; LightRoom; Premiere; Blender; VS Code",
        "Everyday Computing": "Browse; E-mail",
    },
}

# These names were illegible in our copy of the paper; the codes and scenarios are certain.
PROVISIONAL_CATEGORIES = {"A.8", "B.1", "L.2"}
