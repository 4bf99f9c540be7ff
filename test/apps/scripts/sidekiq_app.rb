# Sidekiq: a worker's jobs, enqueue or audit.

ENV["REDIS_URL"] = "redis://#{ENV.fetch("NODES")}"
require "sidekiq"
require "sidekiq/api"

JOBS = Integer(ENV.fetch("JOBS"))
LEDGER = ENV.fetch("LEDGER")

class LedgerJob
  include Sidekiq::Worker

  def perform(number)
    File.write(LEDGER, "began #{number}\n", mode: "a")
    sleep 0.005 while number >= JOBS / 2 && File.exist?("#{LEDGER}.hold")
    File.write(LEDGER, "done #{number}\n", mode: "a")
  end
end

if $PROGRAM_NAME == __FILE__
  case ARGV.first
  when "enqueue"
    JOBS.times { |number| LedgerJob.perform_async(number) }
  when "audit"
    stats = Sidekiq::Stats.new
    books = [stats.processed, stats.failed, stats.enqueued, stats.retry_size]
    abort "processed, failed, waiting and to retry: #{books}" unless books == [JOBS, 0, 0, 0]
  else
    abort "want enqueue or audit"
  end
end
