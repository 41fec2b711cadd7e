"""An OpenAI Agents SDK agent whose session is a Threadkeep thread. Run it again on the same thread and it remembers.

    pip install "./clients/python[openai-agents]"
    OPENAI_API_KEY=... python examples/agents_sdk_session.py --model gpt-4o-mini "Where is order A-1042?"

OPENAI_BASE_URL picks another Responses endpoint. THREADKEEP_URL and THREADKEEP_API_KEY say where the memory is.
"""

import argparse
import sys

from agents import Agent, RunConfig, Runner, function_tool
from threadkeep_client import ThreadkeepError
from threadkeep_client.openai_agents import ThreadkeepSession

ORDERS = {"A-1042": "shipped, arrives on Friday"}


@function_tool
def find_order(id: str) -> str:
    """Get the status of an order."""
    return ORDERS.get(id, "no such order")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--model", required=True)
    parser.add_argument("--thread", default="agents-sdk-example")
    options = parser.parse_args()

    # The budgeted model gets its history from Threadkeep's contexts, so the runner need not load any.
    session = ThreadkeepSession(options.thread, agent="support", session_settings={"limit": 0})
    agent = Agent(
        name="Support",
        instructions="You are a support agent. Look an order up before you say anything about it.",
        tools=[find_order],
        model=session.budgeted(options.model, max_tokens=8000),
    )
    try:
        result = Runner.run_sync(agent, options.question, session=session, run_config=RunConfig(tracing_disabled=True))
    except ThreadkeepError as error:
        sys.exit(str(error))
    print(result.final_output)


if __name__ == "__main__":
    main()
