"""The papers that the built-in parts come from."""

A3C = "Mnih et al. (2016), Asynchronous Methods for Deep Reinforcement Learning"
DDPG = "Lillicrap et al. (2016), Continuous Control with Deep Reinforcement Learning"
DQN = "Mnih et al. (2015), Human-level Control through Deep Reinforcement Learning"
GAE = "Schulman et al. (2016), High-Dimensional Continuous Control Using GAE"
REINFORCE = "Williams (1992), Simple Statistical Gradient-Following Algorithms"
TEXTBOOK = "Sutton and Barto (2018), Reinforcement Learning: An Introduction, chapter 13"
